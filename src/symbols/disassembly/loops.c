/*
 * A depth-first search finds the edges that lead back to a node on its path. The loop of such a
 * header is every descendant that reaches one of these edges. Inner loops are found first, and then
 * stand as one node, so the time is nearly linear.
 *
 * The nodes are the instructions, and one more for all jump tables: each indirect jump leads to it,
 * and it leads to each instruction that nothing else does.
 */
#include "symbols/disassembly/loops.h"

#define NONE UINT32_MAX

struct flow_edge {
    uint32_t from, to;
    uint32_t next_out, next_in;
};

struct flow_node {
    uint32_t first_out, first_in;
    uint32_t entered, left; /* when the search did so; 0 if it has not */
    uint32_t merged_into;   /* the header of a loop that holds it, or itself */
    uint32_t loop;          /* that it is the header of */
};

struct flow_graph {
    VEC(struct flow_node) nodes;
    VEC(struct flow_edge) edges;
    VEC(uint32_t) order; /* the nodes as they were entered */
    VEC(uint32_t) stack;
};

static void flow_graph_fini(struct flow_graph *graph)
{
    vec_fini(&graph->nodes);
    vec_fini(&graph->edges);
    vec_fini(&graph->order);
    vec_fini(&graph->stack);
}

void loop_forest_fini(struct loop_forest *forest)
{
    vec_fini(&forest->parents);
    vec_fini(&forest->innermost);
}

static int add_edge(struct flow_graph *graph, uint32_t from, uint32_t to)
{
    struct flow_node *nodes = graph->nodes.items;
    TRY(vec_push(&graph->edges,
                 (struct flow_edge){from, to, nodes[from].first_out, nodes[to].first_in}));
    nodes[from].first_out = nodes[to].first_in = (uint32_t)graph->edges.len - 1;
    return 0;
}

static bool is_padding(const struct decoded_instruction *instruction)
{
    return strstr(instruction->text, "nop") || streq(instruction->text, "xchg   %ax,%ax");
}

static int build_graph(struct flow_graph *graph, const instruction_vec *instructions)
{
    uint32_t table = (uint32_t)instructions->len;
    for (uint32_t i = 0; i <= table; i++)
        TRY(vec_push(&graph->nodes, (struct flow_node){NONE, NONE, .merged_into = i, NO_LOOP}));
    for (uint32_t i = 0; i < table; i++) {
        const struct decoded_instruction *at = &instructions->items[i];
        if (at->jumps_to != NO_INSTRUCTION)
            TRY(add_edge(graph, i, at->jumps_to));
        else if (at->flow == FLOW_JUMP && !at->has_target)
            TRY(add_edge(graph, i, table));
    }
    for (uint32_t i = 0; i < table; i++) {
        const struct decoded_instruction *at = &instructions->items[i];
        bool is_orphan = i && graph->nodes.items[i].first_in == NONE;
        if (is_orphan && is_padding(at))
            continue;
        if (is_orphan)
            TRY(add_edge(graph, table, i));
        if (at->flow != FLOW_JUMP && at->flow != FLOW_END && i + 1 < table)
            TRY(add_edge(graph, i, i + 1));
    }
    return 0;
}

/* It uses up the lists of outgoing edges. */
static int search_from(struct flow_graph *graph, uint32_t root)
{
    TRY(vec_push(&graph->stack, root));
    while (graph->stack.len) {
        uint32_t index = *vec_last(&graph->stack);
        struct flow_node *node = &graph->nodes.items[index];
        if (!node->entered) {
            TRY(vec_push(&graph->order, index));
            node->entered = (uint32_t)graph->order.len;
        }
        if (node->first_out == NONE) {
            node->left = (uint32_t)graph->order.len;
            graph->stack.len--;
            continue;
        }
        const struct flow_edge *edge = &graph->edges.items[node->first_out];
        node->first_out = edge->next_out;
        if (!graph->nodes.items[edge->to].entered)
            TRY(vec_push(&graph->stack, edge->to));
    }
    return 0;
}

static uint32_t outermost(struct flow_node *nodes, uint32_t index)
{
    while (nodes[index].merged_into != index)
        index = nodes[index].merged_into = nodes[nodes[index].merged_into].merged_into;
    return index;
}

static int push_predecessors(struct flow_graph *graph, uint32_t index, uint32_t header)
{
    const struct flow_node *nodes = graph->nodes.items;
    for (uint32_t at = nodes[index].first_in; at != NONE; at = graph->edges.items[at].next_in) {
        uint32_t from = graph->edges.items[at].from;
        if (nodes[from].entered >= nodes[header].entered &&
            nodes[from].entered <= nodes[header].left)
            TRY(vec_push(&graph->stack, from));
    }
    return 0;
}

static int collect_loop(struct flow_graph *graph, uint32_t header, struct loop_forest *forest)
{
    struct flow_node *nodes = graph->nodes.items;
    TRY(push_predecessors(graph, header, header));
    if (!graph->stack.len)
        return 0;
    uint32_t loop = (uint32_t)forest->parents.len;
    TRY(vec_push(&forest->parents, NO_LOOP));
    nodes[header].loop = forest->innermost.items[header] = loop;
    while (graph->stack.len) {
        uint32_t member = outermost(nodes, graph->stack.items[--graph->stack.len]);
        if (member == header)
            continue;
        nodes[member].merged_into = header;
        if (nodes[member].loop != NO_LOOP)
            forest->parents.items[nodes[member].loop] = loop;
        else
            forest->innermost.items[member] = loop;
        TRY(push_predecessors(graph, member, header));
    }
    return 0;
}

int loop_forest_init(struct loop_forest *forest, const instruction_vec *instructions)
{
    *forest = (struct loop_forest){0};
    GUARD(flow_graph_fini) struct flow_graph graph = {0};
    TRY(build_graph(&graph, instructions));
    for (uint32_t i = 0; i < graph.nodes.len; i++) {
        TRY(vec_push(&forest->innermost, NO_LOOP));
        if (!graph.nodes.items[i].entered)
            TRY(search_from(&graph, i));
    }
    for (size_t i = graph.order.len; i-- > 0;)
        TRY(collect_loop(&graph, graph.order.items[i], forest));
    forest->innermost.len = instructions->len;
    return 0;
}
