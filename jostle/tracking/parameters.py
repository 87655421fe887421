"""Every number of tracking and labelling that was set by hand. All else is measured or learned."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """Pixels are those of the working frame. A cost runs from 0, for a match, to 1."""

    working_px: int = 640 * 480
    """A larger frame is shrunk to this many pixels for tracking."""
    min_depth_share: float = 0.05
    """A frame with depth at a smaller share of its pixels is not used."""
    min_brightness_levels: float = 6.0
    """A frame that is darker than this on average, of 255, is not used."""
    kept_support_share: float = 0.85
    """The table is fitted again once less than this share of it is still seen where it was."""

    cell_px: int = 8
    """Superpixels are this wide near a detection, and twice as wide elsewhere."""
    samples: int = 8
    """A superpixel is measured at this many of its pixels."""

    min_depth_tolerance_m: float = 0.002
    depth_tolerance_sd: float = 3.0
    """Two depths agree within the least tolerance, plus this many of the frame's noise."""
    min_color_tolerance_levels: float = 6.0
    color_tolerance_contrasts: float = 0.6
    """Two colours agree within the least tolerance, plus the frame's usual contrast, plus this
    share of the contrast at the pixel."""
    shading_factor: float = 1.5
    """Turning or shadow may change a surface's brightness by this factor."""
    hidden_cost: float = 0.4
    """A point that goes behind something, or out of view, costs this much."""
    changed_cost: float = 0.5
    """A superpixel has changed if staying costs more than this."""
    good_fit_cost: float = 0.25
    """A motion that costs less than this ends the search."""
    min_gain_cost: float = 0.03
    """A new motion must cost this much less than the known ones."""

    corners: int = 150
    """The camera's motion is estimated from up to this many corners."""
    corner_quality: float = 0.003
    """A corner has at least this share of the strongest one's response."""
    min_camera_shift_px: float = 0.4
    camera_inlier_px: float = 2.0
    lost_camera_share: float = 0.2
    """If this share of the view stays unexplained, the camera is sought farther away."""

    max_fits: int = 10
    """At most this many rigid motions are fitted between two frames."""
    min_piece_px: int = 120
    """No motion is fitted to a smaller area."""
    max_travel_m: float = 0.25
    """A thing is sought this far from where it was."""
    arrivals: int = 3
    """A thing is sought at this many of the nearest places where something is new."""
    yaws: int = 8
    """A thing is sought at this many turns about the vertical."""
    icp_points: int = 40
    """ICP begins with this many points, and takes more as it narrows its search."""
    icp_rounds: int = 4
    icp_reach_m: float = 0.04
    icp_color_m_per_level: float = 0.00015
    """For ICP, two points are this much farther apart for each level of difference in colour."""
    travel_cost_per_m: float = 0.4
    """Of two motions that fit alike, the shorter is the likelier."""
    ransac_trials: int = 40
    ransac_inlier_m: float = 0.006
    margin_px: int = 48
    """Flow and the propagator see this far around what changed."""

    max_repeat_shift_px: float = 6.0
    """A frame in which nothing has moved farther since the last key frame is a repeat of it."""
    max_repeat_rest: float = 0.15
    """In a repeat, flow leaves at most this share of the change unexplained."""

    offsets: tuple[int, ...] = (1, 2, 3, 4, 5, 7, 10, 15, 22)
    """A frame takes evidence from those that are this many key frames before and after it."""
    far_edges: int = 3
    far_edge_px: int = 80
    """Each superpixel is compared with those at a few random places within this distance."""
    length_unit_m: float = 0.01
    """The networks take lengths in this unit. What moves this far has moved."""
    core_probability: float = 0.85
    """Superpixels form a core if they show one object with this probability."""
    near_cores: int = 5
    """A core is compared with those that it meets, and with this many of the nearest."""
    max_lost: int = 48
    """By default, at most this many lost objects are sought in each frame."""
    prior_edges: float = 0.5
    """Two clusters are compared as if this many further edges spoke against their merging."""

    trusted_probability: float = 0.9
    """A mask is unsure below this probability. In procedural scenes, 96% above it are right."""
    doubtful_probability: float = 0.2
    """A pixel with no id is unsure if it shows an object with at least this probability."""
    workspace_margin_m: float = 0.01
    edge_reach_px: float = 3.0
    """When labels are enlarged to a frame's own size, an edge may move this far."""
    edge_cost_per_px: float = 0.5
    """Moving an edge costs this much, against the logarithm of the squared difference in colour."""


PARAMETERS = Parameters()
