// The tree that the flame graph shows. A branch stands for a set of nodes. Its children are built
// on demand, so only frames that are wide enough to see take time or memory.
/* global TOP */
/* exported CallTree */
"use strict";

class CallTree {
  constructor(profile, costs, { inverted, merged }) {
    Object.assign(this, { profile, costs, inverted, merged });
    const { nodes, functions } = profile;
    this.top = CallTree.branch(functions[TOP], null);
    this.top.total = costs.whole;
    this.top.samples = costs.samples[TOP];
    if (inverted) {
      for (let node = 1; node < nodes.count; node++) {
        if (costs.self[node]) this.top.nodes.push(node, node);
      }
    } else if (merged) {
      for (let node = nodes.firstChild[TOP]; node !== TOP; node = nodes.sibling[node]) {
        this.top.nodes.push(node);
      }
    } else {
      this.top.nodes.push(TOP);
    }
  }

  // In an inverted tree, `nodes` holds pairs: the next caller to show, and the leaf node.
  static branch(fn, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    return { fn, parent, depth, total: 0, samples: 0, nodes: [], children: null };
  }

  // Returns the children, largest first.
  children(branch) {
    if (branch.children) return branch.children;
    const { nodes, functions } = this.profile;
    const children = new Map();
    let child = null;
    const childFor = (node, period, samples) => {
      const fn = nodes.fn[node];
      if (!child || child.fn.index !== fn) {
        if (!children.has(fn)) children.set(fn, CallTree.branch(functions[fn], branch));
        child = children.get(fn);
      }
      child.total += period;
      child.samples += samples;
      return child;
    };
    if (this.inverted) this.stepToCallers(branch.nodes, childFor);
    else this.stepToCallees(branch.nodes, childFor);
    branch.nodes = null;
    branch.children = [...children.values()].sort(
      (a, b) => b.total - a.total || (a.fn.name < b.fn.name ? -1 : 1));
    return branch.children;
  }

  stepToCallees(parents, childFor) {
    const { firstChild, sibling } = this.profile.nodes;
    const { total, samples } = this.costs;
    for (const parent of parents) {
      for (let node = firstChild[parent]; node !== TOP; node = sibling[node]) {
        if (total[node]) childFor(node, total[node], samples[node]).nodes.push(node);
      }
    }
  }

  // The first child reuses the parent's array, so a deep recursion allocates nothing per level.
  stepToCallers(pairs, childFor) {
    const { parent } = this.profile.nodes;
    const { self, selfSamples } = this.costs;
    let first = null;
    let kept = 0;
    for (let i = 0; i < pairs.length; i += 2) {
      const node = pairs[i];
      const running = pairs[i + 1];
      if (node === TOP || (this.merged && parent[node] === TOP)) continue;
      const child = childFor(node, self[running], selfSamples[running]);
      first = first || child;
      if (child === first) {
        pairs[kept++] = parent[node];
        pairs[kept++] = running;
      } else {
        child.nodes.push(parent[node], running);
      }
    }
    pairs.length = kept;
    if (first) first.nodes = pairs;
  }

  // Returns the deepest branch on a path of functions that this tree has.
  follow(path) {
    let branch = this.top;
    for (const fn of path) {
      const child = this.children(branch).find(other => other.fn === fn);
      if (!child) break;
      branch = child;
    }
    return branch;
  }

  static pathOf(branch) {
    const path = [];
    for (let at = branch; at.parent; at = at.parent) path.push(at.fn);
    return path.reverse();
  }
}
