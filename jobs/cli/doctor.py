import argparse
import json
from dataclasses import asdict

from jobs.cli.startup import load_settings
from rewards.refusals import Refusal
from webapp.text import counted

_LONGEST_WAIT_SECONDS = 24 * 3600


def run(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.timeout <= _LONGEST_WAIT_SECONDS:
        raise Refusal(f"--timeout must be above 0 and at most {_LONGEST_WAIT_SECONDS}.")
    load_settings()
    from jobs.doctor.examination import examine

    findings = examine(arguments.checks, arguments.timeout)
    for name, finding in findings:
        if arguments.json:
            print(json.dumps({"check": name, **asdict(finding)}))
        else:
            # A dataset's name may hold a terminal's control codes.
            shown = "".join(character if character.isprintable() else " " for character in finding.message)
            print(f"{finding.state:<8} {name:<10} {shown}")
    if faults := [name for name, finding in findings if finding.state == "fault"]:
        raise Refusal(f"{counted(len(faults), 'fault')}, in: {', '.join(dict.fromkeys(faults))}.")
    return 0
