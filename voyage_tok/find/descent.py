"""The walk down the folders of one tree."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ..error import InvalidRequestError
from . import git, links, names
from .file import File, named_file
from .omission import Omission, omission
from .rules import EXCLUDED, Rules, Scope
from .storage import Node
from .trees import Disk, Tree
from .visits import Visits
from .wildcards import Wildcard

SPECIAL = "is a pipe, socket or device. To read a stream, pipe it in and pass -."
_NO_MATCH = "matches nothing. Check the path, and the folders that were skipped."


class Entry(NamedTuple):
    """`scope` is that of the folder around it. A named folder has an empty `name`."""

    path: str
    name: str
    place: str
    node: Node
    scope: Scope
    last_name: str = ""

    def omitted(self, why: str | Omission) -> File:
        why = Omission(why) if isinstance(why, str) else why
        name = self.name or self.last_name
        return File(self.path, name, self.place, 0, not self.name, why)


class Unopened(NamedTuple):
    """An archive, and the rules inside it."""

    file: File
    scope: Scope


Found = File | Unopened


class Descent:
    def __init__(self, rules: Rules, tree: Tree) -> None:
        self.rules, self.visits, self._tree = rules, Visits(), tree
        self._links: deque[Entry] = deque()
        # Whether each path with wildcards has matched anything yet.
        self._matched: dict[str, bool] = {}

    def named_folder(self, file: File, place: str, scope: Scope) -> Iterator[Found]:
        if scope.wildcard:
            self._matched.setdefault(scope.wildcard.path, False)
        if not file.is_remote:
            rules, is_ignored = git.rules_above(place)
            # It was asked for, so it is read even if git ignores it or all that it holds.
            if is_ignored or (rules.ignored and self._ignores_all(rules, place)):
                rules = rules.unignored()
            scope = scope._replace(git=rules.unmarked())
        return self.folder(Entry(file.path, "", place, Node("folder"), scope, file.name), scope)

    def folder(self, top: Entry, scope: Scope) -> Iterator[Found]:
        """`scope` is that inside it."""
        stack = [self._entries(top, scope)]
        while stack:
            for entry in stack[-1]:
                if isinstance(entry, File):
                    yield entry
                elif entry.node.kind == "link":
                    self._links.append(entry)
                elif entry.node.kind != "folder":
                    if found := self._file(entry):
                        yield found
                else:
                    stack.append(self._entered(entry))
                    break
            else:
                stack.pop()

    def links(self) -> Iterator[Found]:
        """These come last, when it is known what is read by its own name."""
        while self._links:
            link = self._links.popleft()
            try:
                place, node = self._tree.follow(link.place)
            except Exception as error:
                place, node = link.place, Node("file", fault=error)
            # A link on another machine may lead to a folder, for all that we can tell.
            is_file = node.kind != "folder" and not isinstance(node.fault, InvalidRequestError)
            wildcard = link.scope.wildcard
            if not (wildcard and is_file) or wildcard.matches(link.last_name, False):
                yield from self._link(link, link._replace(place=place, node=node))

    def unmatched(self) -> Iterator[File]:
        """The paths whose wildcards matched nothing, once the links have been followed."""
        for path, has_matched in self._matched.items():
            if not has_matched:
                yield named_file(path)._replace(omission=Omission(_NO_MATCH, True))

    def _entered(self, folder: Entry) -> Iterator[Entry | File]:
        why = self.rules.for_folder(folder.scope, folder.last_name)
        if why is None:
            scope = self.rules.inside(folder.scope, folder.last_name)
            why = self.visits.repeated(folder.place, folder.path, scope.wildcard)
            if why is None:
                return self._entries(folder, scope)
        return filter(None, [self._pass(folder, why)])

    def _entries(self, folder: Entry, scope: Scope) -> Iterator[Entry | File]:
        tree, (path, name, place, *_) = self._tree, folder
        try:
            nodes = tree.children(place)
            if not scope.is_asked_for and (why := names.unwanted_folder(nodes)):
                if not scope.wildcard:
                    del self.visits.read[place]
                yield from filter(None, [self._pass(folder, why)])
                return
            rules = scope.git
            if ".git" in nodes and isinstance(tree, Disk):
                rules = git.repository_rules(place)
            # As in git, a link here is not followed.
            own = [each for each in git.RULE_FILES if each in nodes and nodes[each].kind == "file"]
            if own:
                rules = rules.extended({each: tree.read(tree.below(place, each)) for each in own})
        except Exception as error:  # Remote file systems raise their own kinds.
            yield folder.omitted(omission(error))
            return
        scope = scope._replace(git=rules, side_files=names.side_files(nodes))
        if wildcard := scope.wildcard:
            nodes = {each: n for each, n in nodes.items() if self._is_wanted(wildcard, each, n)}
        lead = name and f"{name}/"
        for each in sorted(nodes):
            shown, below = tree.shown_below(path, each), tree.below(place, each)
            yield Entry(shown, lead + each, below, nodes[each], scope, each)

    def _is_wanted(self, wildcard: Wildcard, name: str, node: Node) -> bool:
        # A link may lead to a folder.
        is_folder = node.kind in ("folder", "link")
        if wildcard.matches(name, is_folder):
            self._matched[wildcard.path] = True
            return True
        return is_folder and wildcard.may_match_in(name)

    def _file(self, entry: Entry) -> Found | None:
        path, name, place, node, scope, last_name = entry
        is_archive = self.rules.is_archive(last_name)
        why, is_asked_for = self.rules.for_file(scope, last_name, is_archive)
        if why is None and node.fault:
            return entry.omitted(omission(node.fault))
        if why is None:
            why = SPECIAL if node.kind == "special" else self.visits.repeated(place, path)
        if why is not None:
            return self._pass(entry, why)
        file = self._tree.file(
            path, name, place, node, not (is_asked_for or self.visits.named.get(place))
        )
        return Unopened(file, self.rules.inside(scope, last_name)) if is_archive else file

    def _pass(self, entry: Entry, why: str) -> File | None:
        if why:
            self.visits.passed.setdefault(entry.place, why)
        # One that was named as well is accounted for in its own turn.
        is_named = entry.place in self.visits.named and entry.place not in self.visits.read
        return entry.omitted(why) if why and not is_named else None

    def _link(self, link: Entry, target: Entry) -> Iterator[Found]:
        name, is_folder = link.last_name, target.node.kind == "folder"
        if is_folder:
            why = self.rules.for_folder(link.scope, name)
        else:
            why = self.rules.for_file(link.scope, name, self.rules.is_archive(name))[0]
        scope = self.rules.inside(link.scope, name)
        if scope.exclude and isinstance(self._tree, Disk):
            there = self.rules.exclude.start([target.place], is_folder, (), False)
            scope = scope._replace(exclude=scope.exclude.joined(there))
            why = why or (EXCLUDED if there.holds else None)
        refusal = Omission(why) if why else None
        if not refusal and not target.node.fault:
            refusal = links.refusal(
                target.place, scope.wildcard, self.visits, self.rules.follow_links
            )
        if refusal:
            yield link.omitted(refusal)
        elif not is_folder:
            yield from filter(None, [self._file(target)])
        elif repeat := self.visits.repeated(target.place, target.path, scope.wildcard):
            yield link.omitted(repeat)
        else:
            yield from self.folder(target, scope)

    def _ignores_all(self, rules: git.GitRules, place: str) -> bool:
        return all(
            names.is_hidden(name) or rules.ignores(name, node.kind == "folder")
            for name, node in self._tree.children(place).items()
        )


def unless_ours(file: File) -> File:
    """No reader opens a database, so a ledger or a manifest under such a name is known here."""
    if file.screened and file.name.lower().endswith((".db", ".sqlite", ".sqlite3")):
        try:
            with file.open():
                pass
        except Exception as error:
            return file._replace(omission=omission(error))
    return file
