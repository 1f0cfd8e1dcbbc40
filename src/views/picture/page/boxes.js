// Where the flame graph's frames go. A box is one branch, or a run of its children that are each
// too narrow to draw; a run can be zoomed into like a frame.
/* exported placeBoxes, sumTotals */
"use strict";

const LEAST_FRAME = 1; // pixels
const RUN_FRAMES = 100;
const LEAST_RUN = 12;

function sumTotals(branches) {
  return branches.reduce((sum, branch) => sum + branch.total, 0);
}

// Adds to `row` the boxes of the children of `parent` from `first` up to `end`.
function placeChildren(tree, parent, [first, end], scale, row) {
  const children = tree.children(parent.branch);
  let { x } = parent;
  for (let i = first; i < end;) {
    const box = { branch: children[i], run: null, parent, x, total: children[i].total };
    const start = i++;
    if (box.total * scale < LEAST_FRAME) {
      while (i < end && (i - start < RUN_FRAMES || box.total * scale < LEAST_RUN)) {
        box.total += children[i++].total;
      }
      Object.assign(box, { branch: parent.branch, run: [start, i] });
    }
    box.width = box.total * scale;
    x += box.width;
    if (box.width >= LEAST_FRAME / 4) row.push(box);
  }
}

// Rows of boxes from the top down. The zoomed branch, or that run of its children, fills the width,
// as do its callers above it.
function placeBoxes(tree, zoomed, run, width) {
  const rows = [];
  for (let branch = zoomed; branch; branch = branch.parent) {
    const isCaller = branch !== zoomed || run !== null;
    rows.push([{ branch, run: null, x: 0, width, total: branch.total, isCaller }]);
  }
  rows.reverse().forEach(([box], depth) => { box.parent = depth ? rows[depth - 1][0] : null; });
  const scale = width / (run ? sumTotals(tree.children(zoomed).slice(...run)) : zoomed.total);
  for (;;) {
    const row = [];
    for (const box of rows[rows.length - 1].filter(parent => !parent.run)) {
      const part = box.branch === zoomed && run ? run : [0, tree.children(box.branch).length];
      placeChildren(tree, box, part, scale, row);
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}
