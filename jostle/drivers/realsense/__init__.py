"""RealSense cameras and their recordings. Only a `Worker`'s process loads the SDK."""


def __getattr__(name: str) -> object:
    """Import late, so that a worker that only reads a file won't wait for the robot's imports."""
    if name != "RealSense":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from jostle.drivers.realsense.driver import RealSense

    return RealSense
