"""The work of `leafwood`: the classified cloud, and the outputs that are made from it."""

from contextlib import ExitStack

import laspy
import numpy as np

from ... import PhytomassError
from ...lidar.common import log
from ...lidar.las import EVERYTHING
from ...lidar.writing import cloud_writer, conform, file_for, file_names, output_header
from ..base import Results, Run
from ..leafwood import LeafWood
from .inputs import dimension_of, open_as_told, separate_clouds
from .leaf_wood import NOT_VEGETATION, STEPS, Classifier, load_in_background

_ADDED = (
    laspy.ExtraBytesParams("wood", "u1", "0 leaf, 1 wood, 255 neither"),
    laspy.ExtraBytesParams("wood_prob", "f4", "Probability of wood"),
)
_PROBABILITY = np.where(np.arange(256) <= STEPS, np.arange(256) / STEPS, 0).astype(np.float32)


def classify_and_write(job: LeafWood, run: Run) -> Results:
    model = load_in_background(job.model, job.device, job.scheduler)
    try:
        return _classify_and_write(
            job,
            run,
            Classifier(
                model, job.device, job.passes, job.find_ground, job.tile_points, job.scheduler
            ),
        )
    finally:
        model.exception()  # never leave torch half imported


def _classify_and_write(job: LeafWood, run: Run, classifier: Classifier) -> Results:
    sources = separate_clouds(job, run)
    several = len(sources) > 1
    if several and job.raster:
        raise PhytomassError(
            "RASTER needs one cloud. Set MERGE if the folder's files are tiles of one."
        )
    extras = None
    if job.raster or job.wood or job.summary:
        from .leaf_wood_extras import Extras  # rasterio and pyogrio are slow to import

        extras = Extras(job, several)
    counts = np.zeros(256, np.int64)
    for done, name in enumerate(file_names([name for name, _ in sources])):
        step, cloud = (
            run.part(done / len(sources), (done + 1) / len(sources)),
            open_as_told(job, sources[done][1]),
        )
        tree_field = dimension_of(cloud, job.tree_field) if job.tree_field else None
        check = extras.check_limits(cloud, tree_field) if extras else None
        classified = classifier.classify(cloud, step.part(0, 0.85).progress, check)
        provenance = run.provenance | {"phytomass_model": classifier.model.result().checksum}
        header = output_header(cloud, provenance, _ADDED)
        with ExitStack() as files:
            writer = files.enter_context(cloud_writer(file_for(job.output, name, several), header))
            more = (
                files.enter_context(
                    extras.of(name, cloud, classified, header, tree_field, provenance)
                )
                if extras
                else None
            )
            start = 0
            for chunk in cloud.chunks(step.part(0.85, 1).progress, EVERYTHING):
                rows = slice(start, start := start + len(chunk.xyz))
                records = conform(chunk.records, header)
                records["wood"] = labels = classified.labels(job.threshold, rows)
                records["wood_prob"] = _PROBABILITY[classified.steps[rows]]
                counts += np.bincount(labels, minlength=256)
                writer.write(records)
                if more:
                    more(chunk, records)
    if extras:
        extras.write_summary(provenance)
    log.info(
        "%s leaf, %s wood and %s other points.",
        *(f"{counts[label]:,}" for label in (0, 1, NOT_VEGETATION)),
    )
    return {"points": int(counts.sum()), "wood_share": float(counts[1] / max(counts[:2].sum(), 1))}
