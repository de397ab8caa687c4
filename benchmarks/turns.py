"""One conversation, on eliza-core and on elizaos: the first reply, the pace, the memory."""

from .lab import WORKLOADS, Lab, Row, median

TURNS = 1000


def measure(lab: Lab) -> list[Row]:
    def converse(turns: int, *, samples: int) -> dict[str, tuple[float, float]]:
        """Return each figure's median: ours, then the peer's."""
        commands = {
            name: [str(lab.python(name)), str(WORKLOADS / f"converse_{name}.py"), str(turns)]
            for name in ("ours", "elizaos")
        }
        ours, peer = lab.compare(commands, samples=samples).values()
        return {key: (median(ours, key), median(peer, key)) for key in ours[0]}

    start, talk = converse(0, samples=15), converse(TURNS, samples=5)
    first = [seconds * 1000 for seconds in start["first_reply"]]
    rate, peak = talk["rate"], [size / 1e6 for size in talk["peak_bytes"]]
    return [
        Row.of(
            "Process start to first reply", first[0], first[1], "ms", peer="elizaos", target=0.8
        ),
        Row.of("Pace in one room", *rate, "turns/s", peer="elizaos", target=2, at_least=True),
        Row.of("Peak memory in that run", peak[0], peak[1], "MB", peer="elizaos", target=1),
    ]
