"""The process that writes an export: `python -P -m workers.engine.export ORDER`."""

from workers.engine.failures import describe_failure, first_line, resource_failure
from workers.exporting import ExportContents, ExportOrder, Report, carry_out
from workers.failure import RunFailure, out_of_memory


def write(order: ExportOrder, report: Report) -> ExportContents:
    report("Starting")
    from workers.engine.export_files import write_export  # Here, so that a missing training stack is reported.

    try:
        return write_export(order, report)
    except RunFailure as failure:
        if failure.__cause__ and resource_failure(failure.__cause__):
            raise _explain(failure.__cause__) from failure
        raise RunFailure(failure.reason, "") from failure  # Its advice is for a run.


def _explain(error: BaseException) -> RunFailure:
    if isinstance(error, ModuleNotFoundError):
        return describe_failure(error)
    if (lack := resource_failure(error)) is None:
        return RunFailure(f"The export met an unexpected error: {type(error).__name__}: {first_line(error)}", "")
    if lack.reason == out_of_memory().reason:
        return RunFailure("The worker ran out of memory.", "Merging holds the whole model in main memory.")
    return RunFailure(lack.reason, "Free some space, then try again.")


if __name__ == "__main__":
    carry_out(ExportOrder, write, _explain)
