from tests.faults.storm import one_process, scaled_out

__all__ = ["one_process", "scaled_out"]
