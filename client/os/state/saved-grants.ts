import type { KeyedGrant } from "../../../base/grants.js";
import type { TrustMode } from "../../../protocol/trust.js";
import type { SavedGrants } from "../../host-rules.js";
import type { CacheFile, CacheKey } from "./cache-file.js";

interface GrantsRecord {
  trust?: TrustMode | undefined;
  context: string;
  grants: KeyedGrant[];
}

/**
 * One listener's grants. They hold only for the trust mode and the invitation's `context` under which they were given,
 * since a change of either drops them in a running process too.
 */
export function savedGrants(file: CacheFile, key: CacheKey, context: string): SavedGrants {
  return {
    load(trust) {
      const record = file.get(key) as GrantsRecord | undefined;
      if (record?.context === context && record.trust === trust) return record.grants;
      file.delete(key);
      return [];
    },
    save(trust, grants) {
      if (grants.length > 0) file.set(key, { trust, context, grants } satisfies GrantsRecord);
      else file.delete(key);
    },
  };
}
