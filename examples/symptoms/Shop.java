/** For docs/symptoms.md: three quarters of the work is taxes(), and the rest discounts(). */
public class Shop {
    static long work(long value, int steps) {
        for (int i = 0; i < steps; i++)
            value = value * 6364136223846793005L ^ value >>> 29;
        return value;
    }

    static long taxes(long value) {
        return work(value, 300_000);
    }

    static long discounts(long value) {
        return work(value, 100_000);
    }

    public static void main(String[] arguments) {
        long value = 1;
        for (int i = 0; i < 1000; i++)
            value = discounts(taxes(value));
        System.exit(value == 0 ? 1 : 0);
    }
}
