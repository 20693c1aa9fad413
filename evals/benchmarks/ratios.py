def show_ratio(name: str, measured: float, base: float, unit: str, target: float) -> None:
    print(f"{name}: {measured / base:.3f} ({measured:.3f} / {base:.3f} {unit}; target {target})", flush=True)
