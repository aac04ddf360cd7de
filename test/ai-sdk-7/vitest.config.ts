import { defaultExclude, defineConfig } from "vitest/config";
import project from "../../vitest.config.js";

export default defineConfig({
  // The adapter imports "ai", which here is version 7, as it is for a user who has installed that.
  resolve: {
    alias: [...project.resolve.alias, { find: /^ai$/, replacement: `${import.meta.dirname}/node_modules/ai` }],
  },
  test: { ...project.test, include: ["test/ai-sdk-7/*.test.ts"], exclude: defaultExclude },
});
