"""Projects that leak, each beside its correct twin. The cases are model-written and model-labelled.

`=== RULE name` starts a project and `--- path` a file. `<<leaky||correct>>` is where the twins differ. Of several
rules, any will do; `unfollowed` asks only that the leak does not pass.
"""

import re
from pathlib import Path

import pytest

import holdwater

IMPORTS = "import numpy as np, pandas as pd\n"
CASES = [
    pytest.param(rules.split(","), body, id=f"{path.stem}: {name}")
    for path in sorted((Path(__file__).parent / "twins" / "projects").glob("*.txt"))
    for rules, name, body in re.findall(r"^=== (\S+) (.*)\n((?:(?!===).*\n)+)", path.read_text(), re.MULTILINE)
]


def checked(folder, body, twin):
    text = re.sub(r"<<(.*?)\|\|(.*?)>>", lambda both: both[twin], body, flags=re.DOTALL)
    parts = re.split(r"^--- (.*)\n", text, flags=re.MULTILINE)
    for name, content in zip(["main.py", *parts[1::2]], parts[::2], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(IMPORTS * name.endswith(".py") + content)
    return holdwater.check_path(str(folder))


@pytest.mark.parametrize(("rules", "body"), CASES)
def test_the_leak_is_found(tmp_path, rules, body):
    result = checked(tmp_path, body, 1)
    found = {each.rule for each in result.findings if each.severity in ("high", "medium")}
    assert not result.skipped
    assert (found | {"unfollowed" for _ in result.not_followed}) & set(rules)


@pytest.mark.parametrize(("rules", "body"), CASES)
def test_its_twin_passes(tmp_path, rules, body):
    result = checked(tmp_path, body, 2)
    assert result.verdict == "no_findings", (result.findings, result.not_followed, result.skipped)
