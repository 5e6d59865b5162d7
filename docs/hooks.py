"""Turns the pages' LaTeX into MathML, so that the site's mathematics needs no script."""

import html
import re

from latex2mathml.converter import convert

MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_page_content(content, **_):
    def as_mathml(found):
        display = "block" if found[1] == "div" else "inline"
        mathml = convert(html.unescape(found[2]), display=display)
        return f'<{found[1]} class="arithmatex">{mathml}</{found[1]}>'

    return MATHS.sub(as_mathml, content)
