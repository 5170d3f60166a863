"""Ratios as an SVG bar chart."""

import math
from html import escape

LABEL_WIDTH, BAR_WIDTH, LINE = 280, 420, 20
FILL = 'fill="#3a72b8"'


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def bar_chart(title: str, groups: dict[str, list[tuple[str, float]]]) -> str:
    most = math.ceil(max(ratio for bars in groups.values() for _, ratio in bars))
    unit, y = BAR_WIDTH / most, 2 * LINE
    marks = [text(LABEL_WIDTH, LINE, title, 'font-weight="bold"')]
    for group, bars in groups.items():
        y += LINE
        marks.append(text(LABEL_WIDTH - 8, y, group, 'text-anchor="end" font-weight="bold"'))
        for name, ratio in bars:
            y += LINE
            marks += [
                text(LABEL_WIDTH - 8, y, name, 'text-anchor="end"'),
                f'<path d="M{LABEL_WIDTH} {y - 12}h{ratio * unit:.0f}v15H{LABEL_WIDTH}z" {FILL}/>',
                text(LABEL_WIDTH + ratio * unit + 5, y, f"{ratio:.1f}x"),
            ]
    level = LABEL_WIDTH + unit
    marks += [
        f'<path d="M{level:.0f} {2 * LINE + 6}V{y + 8}" stroke="#222" stroke-dasharray="3"/>',
        text(level, 2 * LINE, "the peer", 'text-anchor="middle"'),
    ]
    size = f'width="{LABEL_WIDTH + BAR_WIDTH + 50}" height="{y + LINE}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *marks, "</svg>\n"])
