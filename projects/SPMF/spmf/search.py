"""``darkped detect`` on images: search each, and write what is found."""

from collections.abc import Iterator
from pathlib import Path

from darkped_core.console import progress
from darkped_core.errors import DarkpedError

from .detector import ImageDetector
from .io.frames import Frame, Frames
from .io.images import write_image
from .io.results import RESULTS_FILE, SEARCHED_FILE, Found, write_results
from .pictures import draw_boxes

PICTURES = 'pictures'


def search(
    frames: Frames, detector: ImageDetector, out: Path, pictures: bool = False
) -> tuple[int, int, list[str]]:
    """Write ``out/detections.json`` and, on request, each relit image with its boxes.

    Returns:
        How many people were found, in how many images, and a message for each that failed.
    """
    if (out / RESULTS_FILE).exists() and not (out / SEARCHED_FILE).exists():
        raise DarkpedError(
            f'{out / RESULTS_FILE} exists, and darkped did not write it. Choose another folder '
            'with --out.'
        )
    counts, failures = [0, 0], []

    def results() -> Iterator[tuple[Frame, Found]]:
        try:
            for frame in progress(frames.entries(), 'detect', total=frames.count, unit='image'):
                try:
                    image = detector.from_bgr(frame.read())
                except DarkpedError as error:
                    failures.append(str(error))
                    continue
                found = detector.detect(image)
                if pictures:
                    # One flat name, so that no name in a label file leads out of the folder.
                    name = frame.name.replace('/', '_').lstrip('.')
                    relit = detector.relight(image)[..., ::-1]
                    write_image(out / PICTURES / f'{name}.jpg', draw_boxes(relit, *found))
                counts[:] = counts[0] + len(found.scores), counts[1] + 1
                yield frame, Found.of_corners(*found)
        except DarkpedError as error:  # a video that breaks off keeps its earlier frames
            failures.append(str(error))

    write_results(out, results(), frames.category)
    return counts[0], counts[1], failures
