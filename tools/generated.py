"""Write the files that are made from the declarations and from pyproject.toml."""

from pathlib import Path

from phytomass.tools.dependencies import environment_file
from phytomass.tools.reference import reference_page
from phytomass.tools.stubs import stub_file

GENERATED = {
    "docs/reference.md": reference_page,
    "__init__.pyi": stub_file,
    "environment.yml": environment_file,
}

if __name__ == "__main__":
    for name, make in GENERATED.items():
        (Path(__file__).resolve().parents[1] / name).write_text(make(), encoding="utf-8")
