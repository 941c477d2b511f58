"""Time each job through qgis_process, the CLI and the API, beside its peer, and print the ratios.

Our time is the whole process. A peer's is its working time, less start-up, where it reports one.
The four take turns for several rounds, and each is given its median.
"""

import argparse
import shutil
from pathlib import Path

from speed_jobs import Job, large_jobs, other_large_jobs, small_jobs
from timing import INTERFACES, WORK, Timing, command_for, timed


def median(timings: list[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]


def time_job(job: Job, rounds: int) -> list[str]:
    """The cells of its row."""
    algorithm, values, peer = job

    def run(interface: str) -> Timing:
        if (output := Path(str(values["output"]))).is_dir():
            shutil.rmtree(output)
        return timed(command_for(interface, algorithm, values))

    run("CLI")  # compiles the kernels, as `setup` does
    ours: dict[str, list[Timing]] = {interface: [] for interface in INTERFACES}
    theirs: list[tuple[str, Timing]] = []
    for turn in range(rounds):
        # Each goes first in turn: a virtual machine is slow to give back memory that has lain idle.
        for interface in (INTERFACES * rounds)[turn : turn + len(INTERFACES)]:
            ours[interface].append(run(interface))
        theirs += [peer()] if peer else []
    medians = [median(timings) for timings in ours.values()]
    if not theirs:
        return [*map(str, medians), ""]
    bar = median([timing for _, timing in theirs])
    cells = [f"{each}, **{bar.seconds / each.seconds:.1f}×**" for each in medians]
    return [*cells, f"{theirs[0][0]}: {bar}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", help="such as leafwood, plottraits or small; all by default"
    )
    parser.add_argument("--seed", type=int, default=13, help="of the simulated inputs")
    parser.add_argument("--rounds", type=int, default=3, help="Open3D-ML runs only in the first")
    arguments = parser.parse_args()
    (WORK / "out").mkdir(parents=True, exist_ok=True)
    print(f"| Job | {' | '.join(INTERFACES)} | Peer |\n|---|---|---|---|---|")
    for make_jobs in (large_jobs, other_large_jobs, small_jobs):
        for name, job in make_jobs(arguments.seed).items():
            if not arguments.jobs or name.startswith(tuple(arguments.jobs)):
                print(f"| {name} | {' | '.join(time_job(job, arguments.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
