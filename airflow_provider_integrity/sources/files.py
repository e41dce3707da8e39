"""A file, glob, folder or lake table as one relation in the workspace, on an engine of its own."""

from ..model.read_options import ReadOptions
from ..probe.relation import Relation
from ..probe.session import Session
from ..storage.files import Location, label
from .compression import unpacked
from .file_formats import common_format
from .lakes.opening import open_lake
from .lakes.options import refuse_versions
from .listing import list_files
from .parquet.reader import open_parquet
from .source_file import file_faults


def open_files(session: Session, location: Location, read: ReadOptions) -> Relation:
    engine = session.workspace.new_engine(label(location))
    if table := open_lake(engine, location, read):
        return table
    with file_faults(engine.label):
        listed = list_files(session, location, partitions=read.partitions)
        refuse_versions(read, engine.label)
        files = [unpacked(session, file, read) for file in listed]
        file_format = common_format(files, read)
        if file_format == "parquet":
            return open_parquet(engine, files)
        from .text.reader import open_text_files

        return open_text_files(engine, files, file_format, read)
