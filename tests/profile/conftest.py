from tests.cuda.conftest import cuda

__all__ = ["cuda"]
