"""Audit examples/sp500/leaky.py, and save the first screen of its report as docs/report.png. Needs chromium on PATH."""

import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from arch.data import sp500
from playwright.sync_api import sync_playwright

import holdwater

ROOT = Path(__file__).resolve().parent.parent
PICTURE = ROOT / "docs" / "report.png"
WIDTH, SCALE = 960, 1.5


def report_in(scratch: Path) -> Path:
    """As for someone who has installed holdwater and keeps the default store, so the command names no path."""
    (project := scratch / "project").mkdir()
    (scratch / "holdwater").symlink_to(Path(sys.executable).with_name("holdwater"))
    os.environ.pop("HOLDWATER_HOME", None)
    os.environ.update(HOME=str(scratch), XDG_DATA_HOME=str(scratch / "data"), PATH=f"{scratch}:{os.environ['PATH']}")
    sp500.load().to_csv(project / "sp500.csv")
    shutil.copyfile(ROOT / "examples" / "sp500" / "leaky.py", project / "strategy.py")
    with chdir(project):
        audit = holdwater.audit_backtest(
            "strategy.py",
            subject="S&P 500 above its 200-day average",
            run_code=True,
            python=sys.executable,
            trials=1,
            model_role="none",
            uses_risk_sources=False,
        )
    return Path(holdwater.audit_report(audit.audit_id).path)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=SCALE)
        page.goto(report_in(Path(scratch)).as_uri())
        if "/" in page.locator("#command").inner_text() + page.locator("#origin").inner_text():
            sys.exit("The picture would show a path of this machine.")
        box = page.locator("#answer").bounding_box()
        assert box is not None
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 18})
    print(f"{PICTURE.relative_to(ROOT)}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
