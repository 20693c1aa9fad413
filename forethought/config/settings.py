"""Every setting, with its default."""

from pathlib import Path
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
)

from forethought.config.planning import ConfidenceSettings, PlanningSettings
from forethought.config.services import (
    AttachmentSettings,
    CallerSettings,
    EventSettings,
    Hook,
    Notification,
    OtherAgent,
    Registry,
    SearchSettings,
    Secret,
    WebAddress,
    Webhook,
)
from forethought.config.team import Broker, TeamSettings
from forethought.errors import InputError
from forethought.state.limits import Limits
from forethought.state.rules import Policy

# Whoever has the home: the one user of a laptop, or a team's operator.
LOCAL_USER = "local"

ContextMode = Literal["tight", "balanced", "full"]


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # These three override the table of known models. Prices are US dollars a million tokens.
    context_tokens: PositiveInt | None = None
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    reply_tokens: PositiveInt | None = None
    # How tools are offered. "auto" tries the profile's first, and then these in order.
    format: Literal["auto", "tools", "json_schema", "xml"] = "auto"
    # The help that the model gets. "auto" goes by its name.
    profile: Literal["auto", "standard", "small"] = "auto"
    # Whether the model takes images. Left out, its provider's package is asked.
    vision: bool | None = None
    retries: NonNegativeInt = 3
    timeout: PositiveFloat = 600
    # How long the local model's server stays after its last request. With 0, it stops with its last user.
    keep_warm_seconds: NonNegativeFloat = 900
    # Passed to the LangChain model's constructor, such as temperature.
    options: dict[str, Any] = {}


class _Switches(BaseModel):
    model_config = ConfigDict(extra="forbid")

    enabled: bool = True

    def has(self, switch: str) -> bool:
        return self.enabled and bool(getattr(self, switch))


class MemorySettings(_Switches):
    episodes: bool = True
    notes: bool = True
    extraction: bool = True
    summaries: bool = True
    causes: bool = True
    gaps: bool = True
    profile: bool = True
    tone: bool = True
    by_meaning: bool = True
    # A Hugging Face name or a folder, with onnx/model.onnx and tokenizer.json.
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    # chroma+URL or qdrant+URL. Left out, the vectors are in the home.
    vectors_url: str | None = Field(None, pattern=r"^(chroma|qdrant)\+https?://")
    # For extraction and summaries, in place of the run's model.
    model: str | None = None


class LearningSettings(_Switches):
    plans: bool = True
    tools: bool = True
    defaults: bool = True
    variants: bool = True
    anomalies: bool = True


class PoolSettings(BaseModel):
    """What a long-lived process keeps going at once."""

    model_config = ConfigDict(extra="forbid")

    # A worker's runs.
    runs: PositiveInt = 4
    # MCP connections, and how long an unused one stays open.
    connections: PositiveInt = 20
    idle_seconds: PositiveFloat = 600
    # How long this process may be silent before another takes its runs over.
    takeover_seconds: float = Field(60, ge=5)
    # How long a worker that is told to stop lets its runs go on.
    drain_seconds: NonNegativeFloat = 20


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    model: str = "local"
    fallback_models: list[str] = []
    # For `think` steps, in place of `model`.
    think_model: str | None = None
    base_url: str | None = None
    model_settings: ModelSettings = ModelSettings()
    instructions: str = ""
    # Where the user's own skills are. A relative path starts in the home.
    skill_folders: list[str] = ["~/.agents/skills", "~/.claude/skills"]
    persona: str | None = None
    # How much is recalled. Left out, it is the persona's, or else balanced.
    context: ContextMode | None = None
    memory: MemorySettings = MemorySettings()
    learning: LearningSettings = LearningSettings()
    planning: PlanningSettings = PlanningSettings()
    confidence: ConfidenceSettings = ConfidenceSettings()
    limits: Limits = Limits()
    sandbox: bool = False
    database_url: str | None = None
    # For checkpoints and summaries, in place of the database.
    redis_url: str | None = None
    secrets: dict[str, Secret] = {}
    search: SearchSettings = SearchSettings()
    registries: dict[str, Registry] = {}
    agents: dict[str, OtherAgent] = {}
    attachments: AttachmentSettings = AttachmentSettings()
    callers: CallerSettings = CallerSettings()
    events: EventSettings = EventSettings()
    hooks: dict[str, Hook] = {}
    webhooks: dict[str, Webhook] = {}
    notifications: dict[str, Notification] = {}
    brokers: dict[str, Broker] = {}
    team: TeamSettings = TeamSettings()
    # Where the app is reached, for the link in a notification.
    app_url: WebAddress = "http://localhost:8501"
    pool: PoolSettings = PoolSettings()

    # Worked out while loading; a config file cannot set these.
    home: Path
    workspace: Path
    trusted: bool = False
    # Whether the user is a member of a team, who shares the machine and the home with others.
    confined: bool = False
    policy: Policy = Policy()
    # Provider keys by variable name, from the environment and a trusted workspace's .env.
    keys: dict[str, SecretStr] = {}
    # One sentence for each setting of an untrusted workspace that was left out.
    ignored: list[str] = []

    @field_validator("base_url")
    @classmethod
    def _is_web_address(cls, url: str | None) -> str | None:
        if url and not url.lower().startswith(("http://", "https://")):
            raise ValueError("should start with http:// or https://, as in http://localhost:8080/v1")
        return url or None

    @field_validator("model")
    @classmethod
    def _is_named(cls, model: str) -> str:
        if not model.strip():
            raise ValueError('should be "local" or provider:name, as in openai:gpt-5')
        return model.strip()

    @property
    def forbids_shell(self) -> bool:
        """Outside a sandbox, a member's command could reach the other members' files."""
        return self.confined and not self.sandbox


def refuse_to_members(settings: Settings, what: str) -> None:
    if settings.confined:
        raise InputError(f"Only whoever runs the server can {what}.")
