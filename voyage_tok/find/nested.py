"""Walk an archive, and those inside it, as folders."""

from collections.abc import Iterator

from . import archives, members
from .descent import Descent, Entry, Found, Unopened, unless_ours
from .file import File
from .omission import Omission, omission
from .rules import Rules, Scope
from .storage import Node
from .trees import Packed

_EMPTY = Omission("is an archive with no files in it.")


def files_in(archive: Unopened, rules: Rules) -> list[File]:
    """In the order in which they are stored."""
    try:
        return list(map(unless_ours, _Nest(rules).files(*archive)))
    except archives.TooManyMembersError as error:
        return [archive.file._replace(size=0, omission=omission(error))]
    finally:
        members.release([archive.file.location])


class _Nest:
    """An archive and all those inside it, which share one limit on members."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._members_left = rules, archives.MAX_MEMBERS

    def files(self, file: File, scope: Scope) -> Iterator[File]:
        stored = members.Archive(file.location, file.size, file.stamp, file.member)
        try:
            tree = Packed(stored, file.name, self._members_left)
            self._members_left -= tree.count
            descent = Descent(self._rules, tree)
            descent.visits.read[""] = file.path
            top = Entry(file.path, file.name, "", Node("folder"), scope)
            found = [*descent.folder(top, scope._replace(is_asked_for=True)), *descent.links()]
        except archives.TooManyMembersError:
            raise
        except Exception as error:
            yield file._replace(size=0, omission=omission(error))
            return
        for name, why, failed in tree.strays:
            path, name = tree.shown_below(file.path, name), f"{file.name}/{name}"
            found.append(File(path, name, file.location, 0, False, Omission(why, failed)))
        for each in sorted(found, key=_offset) or [file._replace(size=0, omission=_EMPTY)]:
            if isinstance(each, File):
                yield each if each.member else each._replace(location=file.location)
            else:
                yield from self.files(*each)


def _offset(found: Found) -> int:
    member = found.member if isinstance(found, File) else found.file.member
    return member.offset if member else -1
