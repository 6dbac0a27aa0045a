"""The `gradeloop` command. Results go to standard output and progress to standard error."""

import argparse
import importlib
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from jobs.cli import agreement, audit, demo
from jobs.cli.reading_options import add_reading_arguments
from rewards.log_lines import printable
from rewards.refusals import Refusal
from workers.starting import loading_modules


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise Refusal(message)


def main(argv: list[str] | None = None) -> int:
    try:
        arguments = _parser().parse_args(argv)
        # Imported only now: most commands need Django or Celery, and some must work with neither set up.
        with loading_modules():
            command = importlib.import_module(f"jobs.cli.{arguments.module}")
        return command.run(arguments)
    except Refusal as refusal:
        print(f"gradeloop: {printable(refusal.message)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _parser() -> _Parser:
    parser = _Parser(prog="gradeloop", description="Train a language model against a reward, and watch it learn.")
    parser.add_argument("--version", action="version", version=f"gradeloop {version('gradeloop')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    up = _command(commands, "up", "up", "start the web server and a worker")
    up.add_argument("--demo", action="store_true", help="add a sample dataset and reward")
    _add_address(up)

    train = _command(commands, "train", "train", "train to the end, with no server running")
    train.add_argument("run_file", type=Path, metavar="RUN.toml", help="a run's file, or a pipeline's")
    train.add_argument(
        "--scripted-oracle", action="store_true", help="have the reward and references answer in the experts' place"
    )
    train.add_argument("--priority", type=int, default=0, metavar="N", help="from -100 to 100; higher starts sooner")

    data = _group(commands, "data", "work with dataset files")
    _add_dataset(_command(data, "check", "data_check", "print a file's examples as Gradeloop reads them"))

    _add_scoring(_command(commands, "score", "score", "score the `completion` column of a dataset"))
    agreement.add_arguments(_command(commands, "agreement", "agreement", "measure how far raters agree"))
    audit.add_arguments(_command(commands, "audit", "audit", "estimate the experts' score from a random sample"))
    _add_methods(_group(commands, "methods", "list and try the methods"))

    demo.add_arguments(_command(commands, "demo", "demo", "watch a judge be gamed, audited and repaired"))

    _add_address(_command(commands, "web", "web", "start only the web server"))
    _command(commands, "worker", "worker", "start only a worker")

    _add_examination(_command(commands, "doctor", "doctor", "check this installation, and say what to mend"))
    backup = _command(commands, "backup", "backup", "write the database and all artefacts to one file")
    backup.add_argument("file", type=Path, metavar="FILE", help="a new zip file, or a folder to put a dated one in")
    restore = _command(commands, "restore", "restore", "fill an empty installation from a backup, on either stack")
    restore.add_argument("file", type=Path, metavar="FILE")
    restore.add_argument("--check", action="store_true", help="only check that the file is whole")

    _command(commands, "store", "store", "send what this home has, and the artefact store lacks, to the store")

    link = _command(commands, "sign-in-link", "sign_in_link", "print a one-time sign-in link for someone")
    link.add_argument("username", nargs="?", help="default: the first admin")
    _add_address(link)

    token = _command(commands, "token", "token", "print a new API token for someone")
    token.add_argument("username", metavar="USER")
    token.add_argument("--name", help="what their account page will call it")
    token.add_argument("--days", type=int, metavar="N", help="when it expires; default: never")
    return parser


def _group(commands: Any, name: str, summary: str) -> Any:
    return commands.add_parser(name, help=summary).add_subparsers(required=True, metavar="COMMAND")


def _command(commands: Any, name: str, module: str, summary: str) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    command.set_defaults(module=module)
    return command


def _add_address(command: argparse.ArgumentParser) -> None:
    command.add_argument("--host", default="127.0.0.1", help="default: %(default)s, which only this machine can reach")
    command.add_argument("--port", type=_port, default=8000, help="default: %(default)s")


def _add_dataset(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE")
    add_reading_arguments(command)


def _add_scoring(command: argparse.ArgumentParser) -> None:
    command.add_argument("reward", type=Path, metavar="REWARD", help="a reward.toml, or an OpenAI grader's JSON")
    _add_dataset(command)
    command.add_argument("--explain", action="store_true", help="add each term's explanation and verdicts")
    command.add_argument("--judge-url", metavar="URL", help="for judges that have no url; default: $OPENAI_BASE_URL")
    command.add_argument("--judge-key-env", metavar="NAME", help="the environment variable that holds their key")


def _add_methods(methods: Any) -> None:
    listing = _command(methods, "list", "methods_list", "list the methods, with their papers")
    listing.add_argument("--json", action="store_true", help="print them as JSON")
    trial = _command(methods, "try", "methods_try", "train briefly on a method's bundled example")
    trial.add_argument("id", metavar="ID", help="as `gradeloop methods list` gives it")
    trial.add_argument("--model", metavar="MODEL", help="a hub name or a folder to train instead of the example's")
    trial.add_argument("--judge-model", metavar="MODEL", help="a local model to judge with instead of the example's")


def _add_examination(command: argparse.ArgumentParser) -> None:
    command.add_argument("checks", nargs="*", metavar="CHECK", help="only these, such as `database`")
    command.add_argument("--json", action="store_true", help="print a JSON line a finding")
    command.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="default: %(default)s")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"“{text}” is not a port. Try 8000.")
    return int(text)
