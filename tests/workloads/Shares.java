// Shares ROUNDS: handle() spends 75% of its time in parse() > hot_a(), and 25% in
// render() > hot_b(). A round takes about a millisecond. Prints the seconds that the rounds took.
public class Shares {
    static final int STEPS = 200000;
    static volatile int sink = 1;

    static int hot_a(int steps, int state) {
        for (int i = 0; i < steps; i++)
            state = state * 31 + (i ^ (state >> 7));
        return state;
    }

    static int hot_b(int steps, int state) {
        for (int i = 0; i < steps; i++)
            state = state * 31 + (i ^ (state >> 7));
        return state;
    }

    static int parse(int state) {
        return hot_a(3 * STEPS, state) + 1;
    }

    static int render(int state) {
        return hot_b(STEPS, state) + 1;
    }

    static int handle(int state) {
        return render(parse(state)) + 1;
    }

    public static void main(String[] args) {
        int rounds = Integer.parseInt(args[0]);
        long start = System.nanoTime();
        for (int round = 0; round < rounds; round++)
            sink = handle(sink);
        System.out.println((System.nanoTime() - start) / 1e9);
    }
}
