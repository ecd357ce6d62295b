"""Filling a template, in which users' text stays text."""

import base64
import hashlib
import re
from collections.abc import Sequence
from importlib import resources

import jinja2
from markupsafe import Markup, escape

from .. import __version__
from ..terminal import safe

# Also what would make a link, a list or a formula; `_` is inert within a word.
_MARKUP = re.compile(
    r"[\\`*\[\]|#!~$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=](?=.)|(?<=\d)[.)](?= |$)"
)


def render(template: str, scripts: Sequence[str], **values: object) -> str:
    is_html = template.endswith(".html")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=is_html,
        finalize=None if is_html else _markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"code": _Code, "prose": _prose}
    script = "".join(_asset(f"{name}.js") for name in scripts)
    return environment.get_template(template).render(
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
        **values,
    )


def _asset(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _prose(text: str) -> Markup:
    """Backticks become code, and nothing else becomes markup."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


class _Code(str):
    """One line of an indented block, where Markdown reads nothing as markup."""


def _markdown_text(value: object) -> str:
    text = safe(str(value))
    if isinstance(value, _Code):
        return text
    text = text.strip().replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # GitHub finds addresses and mentions after it has read the backslashes, so only a tag stops it.
    return _MARKUP.sub(lambda match: "\\" + match[0], text).replace("@", "@<!-- -->")
