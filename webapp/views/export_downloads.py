from django.http import StreamingHttpResponse

from webapp.archives import tar_stream
from webapp.artefacts.fetching import open_file
from webapp.models import Export
from webapp.queries.exports import files_of
from webapp.views.downloads import streamed_download


def export_download(export: Export) -> StreamingHttpResponse:
    """A tar archive of one folder, `export.name`. Raises a Refusal unless the export is ready."""
    files = {f"{export.name}/{name}": content for name, content in files_of(export).items()}
    length, chunks = tar_stream(files, (export.finished_at or export.created_at).timestamp(), open_file)
    response = streamed_download(f"{export.name}.tar", chunks)
    response["Content-Length"] = length
    return response
