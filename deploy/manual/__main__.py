"""python3 -m deploy.manual WEIR SHARE: writes man pages and completion under the folder SHARE."""

import sys
from pathlib import Path

from deploy.manual import completion, man
from deploy.manual.usage import read_manual


def main(weir: str, share: str) -> None:
    manual = read_manual(Path(weir))
    files = {f"man/man1/{name}.1": page for name, page in man.pages(manual).items()}
    files["bash-completion/completions/weir"] = completion.bash(manual)
    files["zsh/site-functions/_weir"] = completion.zsh(manual)
    for name, text in files.items():
        path = Path(share, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
