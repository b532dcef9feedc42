"""Walk down the folders of one tree."""

from collections import deque
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from ..error import InvalidRequestError
from . import git, links, names
from .archives import ArchiveTree
from .disk import DiskTree
from .file import File, named_file
from .omission import Omission, omission
from .selection import EXCLUDED, FolderRules, Selector
from .tree import Node, Tree
from .visits import Visits
from .wildcards import Wildcard

SPECIAL = Omission("is a pipe, socket or device.", fix="To read a stream, pipe it in and pass -.")
_NO_MATCH = Omission(
    "matches nothing.", failed=True, fix="Check the path, and the folders that were skipped."
)


class Candidate(NamedTuple):
    """A file, folder or link that the walk has come to, and has yet to judge.

    Attributes:
        path, root: As for a `File`.
        above: The start of its `File.name`, such as "a/b/". None for a folder that was named.
        rules: Those of the folder around it.
    """

    path: str
    place: str
    node: Node
    rules: FolderRules
    above: str | None
    root: str

    @property
    def name(self) -> str:
        """Its `File.name`."""
        return (self.above or "") + self.node.name

    def left_out(self, why: Omission) -> File:
        """Its entry for the report. A failure keeps its size, which the report then lacks."""
        size = self.node.size if why.failed else 0
        return File(self.path, self.name, self.place, size, self.above is None, why, root=self.root)


class FoundArchive(NamedTuple):
    """An archive that is still to be walked, and the rules inside it."""

    file: File
    rules: FolderRules


Found = File | FoundArchive


class Descent:
    """The walk of one tree. Its links wait until `follow_links` is called."""

    def __init__(self, selector: Selector, tree: Tree) -> None:
        self.selector, self.visits, self._tree = selector, Visits(), tree
        self._links: deque[Candidate] = deque()
        # Whether each path with wildcards has matched anything yet.
        self._has_matched: dict[str, bool] = {}

    def folder(self, top: Candidate, inside: FolderRules) -> Iterator[Found]:
        """Give all that is under a folder, in the order of names. `inside` are the rules in it."""
        if inside.wildcard:
            self._has_matched.setdefault(inside.wildcard.path, False)
        # A stack, since a tree may be deeper than Python lets calls go.
        stack = [self._enter(top, inside)]
        while stack:
            item = next(stack[-1], None)
            if item is None:
                stack.pop()
            elif isinstance(item, File):
                yield item
            elif item.node.kind in ("file", "special"):
                yield self._file(item)
            elif item.node.kind == "link":
                self._links.append(item)
            elif why := self.selector.judge_folder(item.rules, item.node.name):
                yield self._leave_out(item, why)
            else:
                stack.append(self._enter(item, self.selector.inside(item.rules, item.node.name)))

    def follow_links(self) -> Iterator[Found]:
        """Judge the links that were met. They come last, when it is known what is read anyway."""
        while self._links:
            link = self._links.popleft()
            name, wildcard = link.node.name, link.rules.wildcard
            try:
                place, node = self._tree.follow(link.place)
            except Exception as error:  # It is reported below, if the link is wanted at all.
                place, node = link.place, Node(name, "file", fault=error)
            # A link on another machine may lead to a folder, for all that we can tell.
            may_be_folder = node.kind == "folder" or isinstance(node.fault, InvalidRequestError)
            if may_be_folder or not wildcard or wildcard.matches(name, False):
                target = link._replace(place=place, node=node._replace(name=name))
                yield from self._link(link, target)

    def unmatched(self) -> Iterator[File]:
        """The paths whose wildcards matched nothing, once the links have been followed."""
        for path, has_matched in self._has_matched.items():
            if not has_matched:
                yield named_file(path).left_out(_NO_MATCH)

    def _enter(self, folder: Candidate, rules: FolderRules) -> Iterator[Candidate | File]:
        """List what is wanted of a folder, or give the folder itself if it is not read."""
        tree, wildcard = self._tree, rules.wildcard
        if why := self.visits.claim_folder(folder.place, folder.path, wildcard):
            yield folder.left_out(why)
            return
        try:
            nodes = tree.children(folder.place, rules.wants_all_below)
            held = {node.name: node for node in nodes}
            why = None if rules.is_asked_for else names.marked_folder(held)
            if not why:
                rules = self._with_own_rules(rules, folder.place, held)
        except Exception as error:  # Remote file systems raise their own kinds.
            why = omission(error)
        if why:
            self.visits.withdraw_folder(folder.place, wildcard)
            yield folder.left_out(why) if why.failed else self._leave_out(folder, why)
            return
        above = "" if folder.above is None else f"{folder.name}/"
        for node in sorted(nodes, key=attrgetter("name")):
            if not wildcard or self._may_match(wildcard, node):
                path = tree.path_below(folder.path, node.name)
                place = tree.place_below(folder.place, node.name)
                yield Candidate(path, place, node, rules, above, folder.root)

    def _with_own_rules(self, rules: FolderRules, place: str, held: dict[str, Node]) -> FolderRules:
        """Add what follows from the things that a folder holds, which are given by name."""
        tree, git_rules = self._tree, rules.git
        if ".git" in held and isinstance(tree, DiskTree):
            git_rules = git.repository_rules(place)
        files = {
            name: tree.read(tree.place_below(place, name), held[name], git.MAX_RULE_BYTES + 1)
            for name in git.RULE_FILES
            # As in git, a link here is not followed.
            if name in held and held[name].kind == "file"
        }
        return rules._replace(
            git=git_rules.extended(files) if files else git_rules,
            side_files=names.side_files(held),
            is_in_table=rules.is_in_table or any(log in held for log in names.TABLE_LOGS),
        )

    def _may_match(self, wildcard: Wildcard, node: Node) -> bool:
        """Whether a wildcard matches this, or may match something under it."""
        may_be_folder = node.kind in ("folder", "link")
        if wildcard.matches(node.name, may_be_folder):
            self._has_matched[wildcard.path] = True
            return True
        return may_be_folder and wildcard.may_match_in(node.name)

    def _file(self, item: Candidate) -> Found:
        """Judge anything that is no folder or link."""
        path, place, node, rules, above, root = item
        is_archive = self.selector.is_archive(node.name)
        why, is_asked_for = self.selector.judge_file(rules, node.name, is_archive)
        if not why and node.fault:
            return item.left_out(omission(node.fault))
        if not why and node.kind == "special":
            why = SPECIAL
        if why := why or self.visits.claim_file(place, path):
            return self._leave_out(item, why)
        screened = not (is_asked_for or self.visits.named.get(place))
        member = self._tree.member(place) if isinstance(self._tree, ArchiveTree) else None
        location = member.archive.location if member else place
        name = f"{above}{node.name}"
        file = File(
            path, name, location, node.size, False, None, node.stamp, screened, member, root
        )
        return FoundArchive(file, self.selector.inside(rules, node.name)) if is_archive else file

    def _leave_out(self, item: Candidate, why: Omission) -> File:
        """Leave something out, and record that for the links that lead to it."""
        return item.left_out(self.visits.leave_out(item.place, why))

    def _link(self, link: Candidate, target: Candidate) -> Iterator[Found]:
        """Judge a link by its own name, then by where it leads. `target` has the link's path."""
        selector, name, is_folder = self.selector, link.node.name, target.node.kind == "folder"
        if is_folder:
            why = selector.judge_folder(link.rules, name)
        else:
            why, _ = selector.judge_file(link.rules, name, selector.is_archive(name))
        inside = selector.inside(link.rules, name)
        # What is excluded by its own path stays so, by whatever link it is reached.
        if inside.exclude and isinstance(self._tree, DiskTree):
            there = selector.exclude.start([target.place], is_folder)
            inside = inside._replace(exclude=inside.exclude.joined(there))
            if not why and there.matches_folder:
                why = EXCLUDED
        if not why and not target.node.fault:
            why = links.refusal_in_folder(
                link.place, target.place, self.visits, inside.wildcard, selector.follow_links
            )
        if why:
            yield link.left_out(why)
        elif is_folder:
            yield from self.folder(target, inside)
        else:
            yield self._file(target)
