// Callers SECONDS CASE...: runs each case for that long. A method's name says who calls it: only
// a_b() calls a_b_c(), on a line that has its name; and only main() calls a name of one part.
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ThreadFactory;
import java.util.function.IntUnaryOperator;

public class Callers {
    static final int DEPTH = 300;
    static volatile int sink = 1;
    static volatile Object kept;
    static long duration, end;
    static boolean surprised;

    // The time counts from the first call, after whatever a case has to prepare.
    static boolean running() {
        if (end == 0)
            end = System.nanoTime() + duration;
        return System.nanoTime() < end;
    }

    static int spin(int steps) {
        int state = sink;
        for (int i = 0; i < steps; i++)
            state = state * 31 + (i ^ (state >> 7)); // spins
        return sink = state;
    }

    // Short calls, so that many samples fall where a frame is made or taken down.
    static int calls_a_x(int x) { return x * 3; }
    static long calls_b_x(long x, double y, int a, int b, int c, int d, int e, int f, int g) {
        return x + (long) y + a + g;
    }
    static int calls_a(int x) { return calls_a_x(x) + 1; }
    static int calls_b(int x) { return (int) calls_b_x(x, 2, 3, 4, 5, 6, 7, 8, x); }
    static void calls() {
        while (running())
            for (int i = 0; i < 1000; i++) {
                sink = calls_a(i);
                sink = calls_b(i);
            }
    }

    interface Shape { int shapes_ask_area(int x); }
    static class Square implements Shape { public int shapes_ask_area(int x) { return x * x; } }
    static class Line implements Shape { public int shapes_ask_area(int x) { return x; } }
    static class Dot implements Shape { public int shapes_ask_area(int x) { return 1; } }
    static int shapes_ask(Shape shape, int x) { return shape.shapes_ask_area(x); }
    static void shapes() {
        Shape[] all = {new Square(), new Line(), new Dot()};
        while (running())
            for (int i = 0; i < 1000; i++)
                sink = shapes_ask(all[i % 3], i);
    }

    static final RuntimeException FAILURE = new RuntimeException();
    static void throwing_a_b(int i) { throw i % 8 == 0 ? new RuntimeException() : FAILURE; }
    static void throwing_a(int i) { throwing_a_b(i); }
    static void throwing() {
        for (int i = 0; running(); i++)
            try {
                throwing_a(i);
            } catch (RuntimeException failure) {
                sink = i;
            }
    }

    static int lambdas_a(int x) { return spin(20); }
    static void lambdas() {
        IntUnaryOperator operator = Callers::lambdas_a;
        while (running())
            for (int i = 0; i < 100; i++)
                operator.applyAsInt(i); // lambdas_a
    }

    static int handles_a(int x) { return spin(20); }
    static void handles() throws Throwable {
        MethodType type = MethodType.methodType(int.class, int.class);
        MethodHandle handle = MethodHandles.lookup().findStatic(Callers.class, "handles_a", type);
        while (running())
            for (int i = 0; i < 100; i++)
                sink = (int) handle.invokeExact(i); // handles_a
    }

    static synchronized void locks_run_held() { spin(200); }
    static void locks_run() {
        while (running())
            locks_run_held();
    }
    static void locks() throws InterruptedException {
        Thread other = new Thread(Callers::locks_run);
        other.start();
        locks_run();
        other.join();
    }

    static void allocates_a(int i) { kept = new int[i % 2000]; }
    static void allocates_b(int[] from) { kept = from.clone(); }
    static void allocates() {
        int[] from = new int[500];
        for (int i = 0; running(); i++) {
            allocates_a(i);
            allocates_b(from);
        }
    }

    static int descend(int left) { return (left > 1 ? descend(left - 1) : spin(100000)) + 1; }
    static void deep() {
        while (running())
            descend(DEPTH);
    }

    // Its callers are compiled on the belief that this branch is never taken, and then go on.
    static void deoptimized_a_b() {
        if (surprised) {
            kept = new Late();
            spin(20000000);
        }
    }
    static class Early { int size() { return 1; } }
    static class Late extends Early { int size() { return 2; } }
    static Early early = new Early();
    static void deoptimized_a() {
        deoptimized_a_b();
        sink = early.size();
    }
    static void deoptimized() {
        while (running())
            for (int i = 0; i < 1000; i++)
                deoptimized_a();
        surprised = true;
        deoptimized_a();
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }
    public static void work() { spin(1000000); }
    public static class Plugin000 implements Runnable {
        public void run() { work(); }
    }
    // Class number N runs below N calls of this, and is unloaded before the next is loaded.
    static void nest(int left, Runnable plugin) {
        if (left > 1) {
            nest(left - 1, plugin);
            return;
        }
        for (long until = System.nanoTime() + duration / 8; System.nanoTime() < until;)
            plugin.run();
    }
    static void unloads() throws Exception {
        String model;
        try (InputStream in = Callers.class.getResourceAsStream("Callers$Plugin000.class")) {
            model = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (int number = 1; number <= 8; number++) {
            byte[] bytes = model.replace("Plugin000", "Plugin00".concat(Integer.toString(number)))
                               .getBytes(StandardCharsets.ISO_8859_1);
            nest(number, (Runnable) new Loader().define(bytes).getConstructor().newInstance());
            System.gc();
        }
    }

    static void foreign_c_back() { spin(2000); }
    static native void foreign_c();
    static void foreign() {
        System.load(System.getProperty("library"));
        while (running())
            foreign_c();
    }

    static void virtual_run_a() {
        spin(20000);
        Thread.yield();
        spin(20000);
    }
    static void virtual_run() {
        while (running())
            virtual_run_a();
    }
    // From version 21 on.
    static void virtual() throws Exception {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        ThreadFactory factory = (ThreadFactory) Class.forName("java.lang.Thread$Builder")
                                    .getMethod("factory").invoke(builder);
        Thread thread = factory.newThread(Callers::virtual_run);
        thread.start();
        thread.join();
    }

    static void sleeps_a() throws InterruptedException { Thread.sleep(duration / 1000000); }
    static void sleeps() throws InterruptedException { sleeps_a(); }

    public static void main(String[] args) throws Throwable {
        duration = (long) (Double.parseDouble(args[0]) * 1e9);
        for (int i = 1; i < args.length; i++) {
            end = 0;
            switch (args[i]) {
            case "ready" -> System.out.println();
            case "calls" -> calls();
            case "shapes" -> shapes();
            case "throwing" -> throwing();
            case "lambdas" -> lambdas();
            case "handles" -> handles();
            case "locks" -> locks();
            case "allocates" -> allocates();
            case "deep" -> deep();
            case "deoptimized" -> deoptimized();
            case "unloads" -> unloads();
            case "foreign" -> foreign();
            case "virtual" -> virtual();
            case "sleeps" -> sleeps();
            default -> throw new IllegalArgumentException(args[i]);
            }
        }
    }
}
