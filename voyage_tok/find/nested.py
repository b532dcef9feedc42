"""Walk an archive, and those inside it, as folders."""

from collections.abc import Iterator

from . import indexes, members
from .archives import ArchiveTree
from .descent import Candidate, Descent, Found, FoundArchive
from .file import File
from .omission import Omission, omission
from .selection import FolderRules, Selector
from .tree import Node

_EMPTY = Omission("is an archive with no files in it.")


def files_in(archive: FoundArchive, selector: Selector) -> list[File]:
    """List the files in an archive, in the order in which they are stored."""
    try:
        return list(_Nest(selector).files(archive.file, archive.rules))
    except indexes.TooManyMembersError as error:
        return [archive.file.left_out(omission(error))]
    finally:
        members.release([archive.file.location])


class _Nest:
    """An archive and all those inside it, which share one limit on members."""

    def __init__(self, selector: Selector) -> None:
        self._selector, self._members_left = selector, indexes.MAX_MEMBERS

    def files(self, archive: File, rules: FolderRules) -> Iterator[File]:
        """Give an archive's files, with those of each archive inside it in that one's place."""
        try:
            found = self._found_in(archive, rules)
        except indexes.TooManyMembersError:
            raise
        except Exception as error:
            found = [archive.left_out(omission(error))]
        for each in sorted(found, key=_offset) or [archive.left_out(_EMPTY)]:
            if isinstance(each, FoundArchive):
                yield from self.files(each.file, each.rules)
            else:
                # What is left out has only its place in the archive.
                yield each._replace(location=archive.location) if each.omission else each

    def _found_in(self, file: File, rules: FolderRules) -> list[Found]:
        """Walk one archive as a folder that was named."""
        stored = members.Archive(file.location, file.size, file.stamp, file.member)
        tree = ArchiveTree(stored, file.name, self._members_left)
        self._members_left -= tree.count
        descent = Descent(self._selector, tree)
        top = Candidate(file.path, "", Node(file.name, "folder"), rules, "", file.root)
        found = [*descent.folder(top, rules._replace(is_asked_for=True)), *descent.follow_links()]
        for number, (name, why) in enumerate(tree.strays, 1):
            # Another member may have its name.
            name = f"{name} ({number})".lstrip()
            path = tree.path_below(file.path, name)
            found.append(File(path, f"{file.name}/{name}", "", 0, False, why, root=file.root))
        return found


def _offset(found: Found) -> int:
    member = found.member if isinstance(found, File) else found.file.member
    return member.offset if member else -1
