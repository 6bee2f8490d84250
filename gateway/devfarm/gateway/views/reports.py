"""A verdict for a CI system: JUnit XML, and a summary in Markdown."""

import re
from xml.etree import ElementTree as xml

from devfarm.core.paths import SEALED_MARK
from devfarm.gateway.operations import records as words
from devfarm.gateway.operations.records import word
from devfarm.gateway.views.evidence import tallies
from devfarm.gateway.views.markdown import code_span, table_row
from devfarm.gateway.views.terminal import harmless
from devfarm.v1.checks_pb2 import Author
from devfarm.v1.run_pb2 import OUTCOME_ERROR, OUTCOME_PASSED
from devfarm.v1.runs_pb2 import GetRunResponse
from devfarm.v1.verdict_pb2 import (
    STATUS_EXCUSED,
    STATUS_FAILED,
    STATUS_PASSED,
    STATUS_UNKNOWN,
    Grade,
    Status,
)

_MOST_ROWS = 50


def junit(found: GetRunResponse) -> bytes:
    run = found.run
    suite = xml.Element("testsuite", name="devfarm")
    suite.append(xml.Comment(f" {SEALED_MARK} "))
    for result in words.judged_attempt(run).verdict.results:
        group = f"{word(Author, result.author)}.{word(Grade, result.grade)}"
        case = xml.SubElement(suite, "testcase", classname=group, name=_in_xml(result.name))
        if result.status == STATUS_FAILED:
            xml.SubElement(
                case,
                "failure",
                message=_in_xml(f"expected {result.expected}, got {result.observed}"),
            )
        elif result.status in (STATUS_EXCUSED, STATUS_UNKNOWN):
            xml.SubElement(case, "skipped", message=_in_xml(result.observed))
    # A case of its own, since every check can pass while the outcome is no pass.
    outcome = xml.SubElement(suite, "testcase", classname="devfarm", name="outcome")
    if run.outcome != OUTCOME_PASSED:
        message = _in_xml(f"{words.standing(found.summary)}: {run.reason}")
        xml.SubElement(
            outcome, "error" if run.outcome == OUTCOME_ERROR else "failure", message=message
        )
    for total, tag in (
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ):
        suite.set(total, str(len(list(suite.iter(tag)))))
    root = xml.Element("testsuites")
    root.append(suite)
    xml.indent(root)
    return bytes(xml.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def markdown(found: GetRunResponse) -> str:
    run, attempt = found.run, words.judged_attempt(found.run)
    verdict = attempt.verdict
    lines = [
        f"<!-- {SEALED_MARK} -->",
        f"## Developer Farm: {words.standing(found.summary)}",
        "",
        code_span(run.reason),
        "",
    ]
    if verdict.results:
        lines += [
            "| Author | Grade | Passed | Failed | Excused | Unknown |",
            "|---|---|---|---|---|---|",
        ]
        lines += [*(table_row(*map(str, tally)) for tally in tallies(verdict)), ""]
    if others := [result for result in verdict.results if result.status != STATUS_PASSED]:
        others.sort(key=lambda result: result.status)
        lines += ["| Check | Status | Expected | Observed |", "|---|---|---|---|"]
        lines += (
            table_row(
                code_span(each.name),
                word(Status, each.status),
                code_span(each.expected),
                code_span(each.observed),
            )
            for each in others[:_MOST_ROWS]
        )
        lines += [
            "",
            *([f"And {len(others) - _MOST_ROWS} more.", ""] if len(others) > _MOST_ROWS else []),
        ]
    notes = [
        *(("Finding", finding.detail) for finding in verdict.findings),
        *(("No check reached", words.line_ranges(each)) for each in verdict.unreached),
        *(("Reach is not measured in", path) for path in verdict.unmeasured_paths),
        *(
            (f"Review, {each.score:.2f}", each.reason)
            for each in attempt.reviews
            if each.HasField("score")
        ),
        *(("Warning", warning) for warning in run.warnings),
    ]
    return (
        "\n".join([*lines, *(f"- {label}: {code_span(text)}" for label, text in notes)]).rstrip()
        + "\n"
    )


def _in_xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", harmless(text))
