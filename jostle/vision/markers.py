"""The printed ChArUco board and ArUco tag. Their frames have the origin in the middle of the print,
x to its right, y down it, and z into the paper."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jostle.core.arrays import Array
from jostle.core.frame import Calibration
from jostle.core.transforms import transform

_SQUARES, _SQUARE = (5, 4), 0.03
_CODES = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
_BOARD = cv2.aruco.CharucoBoard(_SQUARES, _SQUARE, 0.75 * _SQUARE, _CODES)
_HALF = np.append(_SQUARES, 0) * _SQUARE / 2
OUTLINE = np.array([(x * _HALF[0], y * _HALF[1], 0, 1) for x in (-1, 1) for y in (-1, 1)])
"""These are the board's corners, in homogeneous coordinates."""
_TAG, TAG_SIDE_MM = 49, 120
PX_A_MM = 8
_MARGIN_MM, _TAB_MM = 10, 25
_ZOOM = 2
"""The codes are read from a larger copy of the image: at a metre, a bit is two pixels wide."""
_MIN_CORNERS = 8


def board_image() -> Array:
    """Draw the board in grey levels, with a white margin."""
    size = tuple(round(1000 * side * _SQUARE) * PX_A_MM for side in _SQUARES)
    return np.pad(_BOARD.generateImage(size), _MARGIN_MM * PX_A_MM, constant_values=255)


def tag_image() -> Array:
    code = cv2.aruco.generateImageMarker(_CODES, _TAG, TAG_SIDE_MM * PX_A_MM)
    return np.pad(code, 2 * _MARGIN_MM * PX_A_MM, constant_values=255)


def write_pages(file: Path) -> None:
    """Write a PDF that fits A4 and Letter, with the board on one page and the tag on the other."""
    board, tag = board_image(), tag_image()
    card = np.pad(board, ((_TAB_MM * PX_A_MM, 0), (0, 0)), constant_values=255)
    pages = [
        _page(card, "Tab: grip here, in the middle", "Glue to stiff, flat card. Cut on the line."),
        _page(tag, "^  This way is its yaw  ^", "Tape flat to the table, and leave it there."),
    ]
    with file.open("xb") as output:
        pages[0].save(
            output, "PDF", resolution=25.4 * PX_A_MM, append_images=pages[1:], save_all=True
        )


def _page(print_: Array, inside: str, under: str) -> Image.Image:
    page = Image.new("L", (210 * PX_A_MM, 279 * PX_A_MM), 255)
    (height, width), middle, top = print_.shape, page.width // 2, 35 * PX_A_MM
    page.paste(Image.fromarray(print_), (middle - width // 2, top))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(4.5 * PX_A_MM)
    pen.rectangle((middle - width // 2, top, middle + width // 2, top + height), outline=0, width=2)
    for y, text in (
        (top + 8 * PX_A_MM, inside),
        (top + height + 12 * PX_A_MM, f"Jostle. Print at 100%. {under}"),
    ):
        pen.text((middle, y), text, 0, font, "mm")
    return page.convert("1", dither=Image.Dither.NONE)


def find_board(color: Array) -> tuple[Array, Array] | None:
    """Find (N, 3) corners of the board, and their (N, 2) pixels."""
    grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
    pixels, ids, _, _ = cv2.aruco.CharucoDetector(_BOARD).detectBoard(_enlarged(grey))
    if ids is None or len(ids) < _MIN_CORNERS:
        return None
    points = np.array(_BOARD.getChessboardCorners(), float)[ids.ravel().astype(int)] - _HALF
    pixels = _unenlarged(pixels)
    nearest = np.sort(np.linalg.norm(pixels - pixels[:, None], axis=-1), axis=1)[:, 1].min()
    return points, _refined(grey, pixels, nearest / 8)


def find_tag(color: Array) -> Array | None:
    """Find the tag's (4, 2) corners, clockwise from the top left."""
    grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
    corners, ids, _ = cv2.aruco.ArucoDetector(_CODES).detectMarkers(_enlarged(grey))
    found = [] if ids is None else np.flatnonzero(ids.ravel() == _TAG).tolist()
    return _aligned(grey, _unenlarged(corners[found[0]])) if len(found) == 1 else None


def tag_side(pixels: Array, camera: Calibration, T_table_camera: Array) -> float:
    """Measure the side of the tag's black square, in metres, as it lies on the table's plane."""
    return abs(_on_table(pixels, camera, T_table_camera)[1]) / np.sqrt(8)


def pose_by_tag(
    pixels: Array, camera: Calibration, T_table_camera: Array, centre: Array, yaw: float
) -> Array:
    """Work out `T_world_camera` from the tag's corners, for a world whose z = 0 is the table."""
    middle, arrow = _on_table(pixels, camera, T_table_camera)
    turn = np.exp(1j * (yaw - np.angle(arrow)))
    shift = centre @ (1, 1j) - turn * middle
    rotation = np.array([[turn.real, -turn.imag, 0], [turn.imag, turn.real, 0], [0, 0, 1]])
    return np.asarray(transform(rotation, (shift.real, shift.imag, 0)) @ T_table_camera)


def _on_table(pixels: Array, camera: Calibration, T_table_camera: Array) -> tuple[complex, complex]:
    """Return the tag's middle, and its arrow with the length of both diagonals, as x + iy."""
    rays = np.column_stack([(pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(4)])
    rays, eye = rays @ T_table_camera[:3, :3].T, T_table_camera[:3, 3]
    corners = (eye - rays * eye[2] / rays[:, 2:])[:, :2] @ (1, 1j)
    # Seen from above, each corner lies a quarter turn clockwise of the last.
    arrow = np.sum((corners - corners.mean()) * 1j ** np.arange(4)) * np.exp(-1j * np.pi / 4)
    return corners.mean(), arrow


def _aligned(grey: Array, pixels: Array) -> Array | None:
    """Refine the tag's corners by aligning its whole pattern. Four corners alone miss its size by
    up to 1%, which is as much as the error of depth that it has to show."""
    side, margin = 96, 8
    pattern = np.pad(cv2.aruco.generateImageMarker(_CODES, _TAG, side), margin, constant_values=255)
    own = side * np.array([[(0, 0), (1, 0), (1, 1), (0, 1)]], np.float32) + margin - 0.5
    rough = cv2.getPerspectiveTransform(own, pixels.astype(np.float32)).astype(np.float32)
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-6
    try:
        warp = cv2.findTransformECC(pattern, grey, rough, cv2.MOTION_HOMOGRAPHY, until)[1]
    except cv2.error:
        return None
    return cv2.perspectiveTransform(own, warp)[0].astype(float)


def _enlarged(grey: Array) -> Array:
    return cv2.resize(grey, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC)


def _unenlarged(pixels: Array) -> Array:
    return (pixels.reshape(-1, 2) + 0.5) / _ZOOM - 0.5


def _refined(grey: Array, pixels: Array, reach: float) -> Array:
    """Refine to subpixels. OpenCV's releases differ by half a pixel in where corners lie."""
    window, until = (max(round(reach), 2),) * 2, (cv2.TERM_CRITERIA_COUNT, 30, 0)
    return cv2.cornerSubPix(grey, pixels.astype(np.float32), window, (-1, -1), until).astype(float)
