"""REST APIs that an OpenAPI or Swagger document describes."""
