"""The watch on a fit, as it runs."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

Progress = bool | Callable[[float, str], object] | None

SECONDS_BEFORE_A_BAR = 0.5


def watch(name: str, progress: Progress) -> Callable[[Iterator[Any]], Any]:
    """Follows the events of a fit to its model, or those of a backtest to its result."""

    def follow(events: Iterator[Any]) -> Any:
        outcome = None
        with _reporter(name, progress) as report:
            for event in events:
                if event.HasField("progress"):
                    report(event.progress.fraction, event.progress.stage)
                else:
                    outcome = getattr(event, event.WhichOneof("event"))
        return outcome

    return follow


@contextlib.contextmanager
def _reporter(name: str, progress: Progress) -> Iterator[Callable[[float, str], object]]:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if callable(progress):
        yield progress
    elif progress or (progress is None and is_watched):
        from tqdm import tqdm  # Slow to import.

        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        delay = 0 if progress else SECONDS_BEFORE_A_BAR
        with tqdm(
            desc=name, total=1, bar_format=layout, leave=False, delay=delay, miniters=0
        ) as bar:

            def draw(fraction: float, stage: str) -> None:
                bar.set_postfix_str(stage, refresh=False)
                bar.update(fraction - bar.n)

            yield draw
    else:
        yield lambda fraction, stage: None
