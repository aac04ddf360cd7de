import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defaultExclude, defineConfig } from "vitest/config";
import tsconfig from "./tsconfig.json" with { type: "json" };

// Tests import the package by its public names, which lead to the source.
const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [source]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: fileURLToPath(new URL(source, import.meta.url)),
}));

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["test/**/*.test.ts"],
    // AI SDK 7 needs a newer Node than the project does: `npm run test:ai-sdk-7`.
    exclude: [...defaultExclude, "test/ai-sdk-7/**"],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: ["test/support/after-each-file.ts", ...(process.env.TEST_LAG_MS ? ["test/support/lag.ts"] : [])],
    // A worker loads the source once, and not once for each test file, which took longer than the tests.
    isolate: false,
    // Tests spend much of their time waiting for sockets, timers and other processes.
    maxWorkers: availableParallelism() + 1,
    // Generous, because these only catch hangs: no test asserts on speed.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 10 } },
  },
});
