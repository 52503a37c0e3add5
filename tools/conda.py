"""conda.py FOLDER DOWNLOADS SPEC...: installs packages from conda-forge into a new environment."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def create(folder: Path, downloads: Path, specs: list[str]) -> None:
    records = await solve(
        [os.environ.get("WEIR_CONDA_CHANNEL", "conda-forge")],
        specs,
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, folder, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    # The client's threads can crash an interpreter that is shutting down.
    os._exit(0)
