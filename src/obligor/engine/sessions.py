"""Start Spark, and word its failures."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from obligor.errors import ObligorError

_SCALA = "2.13"
_SETTINGS = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
# A cluster on this machine has no need to listen to the network.
_LOCAL_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def session(master: str) -> Any:
    """The running session, or a new one on a master such as `local[4]`, `yarn` or `sc://host`."""
    try:
        import pyspark
        from pyspark.sql import SparkSession
    except ImportError:
        raise ObligorError(
            'Spark needs PySpark and Java 17. Install it with: pip install "obligor[spark]"'
        ) from None
    with refusing_failure(f"Cannot start Spark on {master}"):
        if master.startswith("sc://"):
            return SparkSession.builder.remote(master).getOrCreate()
        settings = dict(_SETTINGS)
        if master.startswith("local"):
            settings |= _LOCAL_SETTINGS
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if master.startswith("local-cluster"):
            os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
            os.environ.setdefault("SPARK_SCALA_VERSION", _SCALA)
        return (
            SparkSession.builder.master(master)
            .appName("obligor")
            .config(map=settings)
            .getOrCreate()
        )


@contextmanager
def refusing_failure(what: str = "A Spark job failed") -> Iterator[None]:
    """Turn Spark's stack traces into one line. The whole trace stays as the cause."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j")):
            raise
        raise ObligorError(f"{what}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    text = str(getattr(error, "java_exception", error))
    if "No module named" in text:
        line = next(each for each in text.splitlines() if "No module named" in each)
        return f"{line.strip()}. Install the same version of Obligor on every executor."
    lines = [each for each in text.splitlines() if each.strip() and not each[0].isspace()]
    # Python names the fault last, and Java first.
    return (lines or [type(error).__name__])[-1 if "Traceback" in text else 0][:500]
