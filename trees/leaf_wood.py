"""Class whole clouds, and give every record back with `wood` and `wood_prob`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import laspy
import numpy as np
from numpy.typing import NDArray

from ..compute.array_types import Integers
from ..compute.progress import Progress, part
from ..lidar.cloud import Chunk, Cloud, CloudSource
from ..lidar.io.las import EVERYTHING
from ..lidar.io.writing import CloudOutput, file_names
from ..lidar.output_layout import conform, output_header
from ..messages import PhytomassError, log
from .classifier import NOT_VEGETATION, Classified, Classifier

if TYPE_CHECKING:
    from .by_products import ByProducts

ADDED = (
    laspy.ExtraBytesParams("wood", "u1", "0 leaf, 1 wood, 255 neither"),
    laspy.ExtraBytesParams("wood_prob", "f4", "Probability of wood", no_data=[np.nan]),
)


@dataclass(frozen=True)
class Outcome:
    counts: Integers  # of the points with each label
    clouds: dict[str, laspy.LasData]  # by name, if they were not written to a path


def classify_clouds(
    sources: Sequence[CloudSource],
    classifier: Classifier,
    threshold: float,
    path: Path | None,
    by_products: "ByProducts | None",
    provenance: dict[str, str],
    progress: Progress,
) -> Outcome:
    if len(sources) > 1 and by_products and by_products.raster:
        raise PhytomassError(
            "RASTER needs one cloud. Set MERGE if the folder's files are tiles of one."
        )
    output, counts = CloudOutput(path, several=len(sources) > 1), np.zeros(256, np.int64)
    for done, name in enumerate(file_names([source.name for source in sources])):
        own = part(progress, done / len(sources), (done + 1) / len(sources))
        cloud = sources[done].open().decoded_once()
        given = by_products.given_trees(cloud) if by_products else None
        classified = classifier.classify(cloud, part(own, 0, 0.85))
        provenance = provenance | {"phytomass_model": classifier.model.result().checksum}
        header = output_header(cloud, provenance, ADDED)
        if by_products:
            by_products.summarise(name, cloud, classified, given)
        with ExitStack() as files:
            write = files.enter_context(output.writer(name, header))
            add = by_products and files.enter_context(
                by_products.of(name, cloud, classified, given, header, provenance)
            )
            for chunk, records in labelled_records(
                cloud, classified, threshold, header, part(own, 0.85, 1)
            ):
                counts += np.bincount(records["wood"], minlength=256)
                write(records)
                if add:
                    add(chunk, records)
    if by_products:
        by_products.write_summary(provenance)
    totals = (f"{counts[label]:,}" for label in (0, 1, NOT_VEGETATION))
    log.info("%s leaf, %s wood and %s other points.", *totals)
    return Outcome(counts, output.kept)


def labelled_records(
    cloud: Cloud,
    classified: Classified,
    threshold: float,
    header: laspy.LasHeader,
    progress: Progress,
) -> Iterator[tuple[Chunk, NDArray[Any]]]:
    start = 0
    for chunk in cloud.chunks(progress, EVERYTHING):
        rows = slice(start, start := start + len(chunk.xyz))
        records = conform(chunk.records, header)
        records["wood"] = classified.labels(threshold, rows)
        records["wood_prob"] = classified.probabilities(rows)
        yield chunk, records
