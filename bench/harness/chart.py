"""A bar chart of times as SVG, for the docs."""

from collections.abc import Mapping

COLOURS = ("#d9622b", "#8a94a3", "#4d7fc4")
LEFT, BAR_WIDTH, BAR_HEIGHT, GAP = 90, 480, 16, 14


def bars(times: Mapping[str, Mapping[str, float]]) -> str:
    """A group of bars for each workload, with one for each of up to three contenders."""
    longest = max(seconds for group in times.values() for seconds in group.values())
    shapes, y = [], GAP
    for workload, group in times.items():
        shapes.append(f'<text x="{LEFT - 10}" y="{y + 12}" text-anchor="end">{workload}</text>')
        for colour, (who, seconds) in zip(COLOURS, group.items()):
            width = round(BAR_WIDTH * seconds / longest)
            size = f'width="{width}" height="{BAR_HEIGHT - 2}"'
            shapes.append(f'<rect x="{LEFT}" y="{y}" {size} fill="{colour}"/>')
            shapes.append(f'<text x="{LEFT + width + 6}" y="{y + 12}">{who} {seconds:.1f} s</text>')
            y += BAR_HEIGHT
        y += GAP
    frame = f'width="{LEFT + BAR_WIDTH + 110}" height="{y}" font-family="sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} fill="#222">'
    paper = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([head, paper, *shapes, "</svg>", ""])
