// Places the flame graph's frames. A box is one branch, or a group of siblings that are each too
// narrow to draw. A group can be zoomed into like a frame.
/* exported placeBoxes, sumTotals */
"use strict";

const MIN_FRAME_WIDTH = 1; // pixels
const GROUP_FRAMES = 100;
const MIN_GROUP_WIDTH = 12;

function sumTotals(branches) {
  return branches.reduce((sum, branch) => sum + branch.total, 0);
}

// Adds to `row` the boxes of the children of `parent` from `first` up to `end`.
function placeChildren(tree, parent, [first, end], scale, row) {
  const children = tree.children(parent.branch);
  let { x } = parent;
  for (let i = first; i < end;) {
    const box = { branch: children[i], group: null, parent, x, total: children[i].total };
    const start = i++;
    if (box.total * scale < MIN_FRAME_WIDTH) {
      while (i < end && (i - start < GROUP_FRAMES || box.total * scale < MIN_GROUP_WIDTH)) {
        box.total += children[i++].total;
      }
      Object.assign(box, { branch: parent.branch, group: [start, i] });
    }
    box.width = box.total * scale;
    x += box.width;
    if (box.width >= MIN_FRAME_WIDTH / 4) row.push(box);
  }
}

// Returns the rows of boxes from the top down. The zoomed branch or group fills the width, and so
// do its callers above it.
function placeBoxes(tree, zoomed, group, width) {
  const rows = [];
  for (let branch = zoomed; branch; branch = branch.parent) {
    const isCaller = branch !== zoomed || group !== null;
    rows.push([{ branch, group: null, x: 0, width, total: branch.total, isCaller }]);
  }
  rows.reverse().forEach(([box], depth) => { box.parent = depth ? rows[depth - 1][0] : null; });
  const scale = width / (group ? sumTotals(tree.children(zoomed).slice(...group)) : zoomed.total);
  for (;;) {
    const row = [];
    for (const box of rows[rows.length - 1].filter(parent => !parent.group)) {
      const part = box.branch === zoomed && group ? group : [0, tree.children(box.branch).length];
      placeChildren(tree, box, part, scale, row);
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}
