"""The `holdwater` command."""


def main() -> None:
    from holdwater.cli.commands import app

    app(prog_name="holdwater")
