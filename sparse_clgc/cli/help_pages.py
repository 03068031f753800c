"""`--help`, with a command's common options and an example, and `--help-all` with every option."""

import argparse
from typing import Any

_COMMON = {
    "help", "help_all", "input", "model", "output", "label_column", "labels", "classes",
    "text_columns", "text_model", "exclude", "show", "report", "save", "audit", "target_accuracy",
    "min_confidence", "count", "rows", "seek",
}  # fmt: skip
_DATA = "tickets.csv --label-column topic --text-column body"
_EXAMPLES = {
    "label": f"{_DATA} \\\n      --show body -o out.xlsx --report page.html",
    "predict": "model.npz new.csv --show body -o out.xlsx",
    "evaluate": _DATA,
    "tune": f"{_DATA} \\\n      --save model.npz",
    "review": f"{_DATA} \\\n      --show body -o suspects.xlsx",
    "suggest": f"{_DATA} \\\n      --show body -n 50 -o round1.xlsx",
    "discover": f"{_DATA} \\\n      --show body -o groups.xlsx",
    "explain": f"{_DATA} \\\n      --show body --rows 17,104",
    "audit": f"{_DATA} \\\n      --show body -o audit.xlsx",
}


def add_help_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Give a command its options for help. One without an example has few options to hide."""
    if command not in _EXAMPLES:
        parser.add_argument("-h", "--help", action="help", help="show this help")
        return
    parser.usage = f"%(prog)s {'model ' if command == 'predict' else ''}input [options]"
    parser.epilog = f"example:\n  sparse-clgc {command} {_EXAMPLES[command]}"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("-h", "--help", action=_ShortHelp, nargs=0, help="show the common options")
    parser.add_argument("--help-all", action="help", help="show all options")


class _ShortHelp(argparse.Action):
    """The action of --help, which prints only the common options."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:  # type: ignore[override]
        formatter = parser.formatter_class(prog=parser.prog)
        formatter.add_usage(parser.usage, [], [])
        formatter.add_text(parser.description)
        formatter.start_section("common options")
        # argparse has no public list of a parser's options.
        common = [action for action in parser._actions if action.dest in _COMMON]  # noqa: SLF001
        formatter.add_arguments(sorted(common, key=lambda action: action.dest.startswith("help")))
        formatter.end_section()
        formatter.add_text(parser.epilog)
        print(formatter.format_help(), end="")
        parser.exit()
