"""Which field names the plots."""

from ...lidar.vectors import Layer

USUAL_IDS = ("plot", "plot_id", "plotid", "plot_name", "plot_number", "id")


def id_field_of(
    *layers: Layer, given: str | None = None, usual: tuple[str, ...] = USUAL_IDS
) -> str | None:
    """The one given, or else the first usual name that all the `layers` have."""
    return given or next(
        (name for name in usual if all(layer.find(name) for layer in layers)), None
    )
