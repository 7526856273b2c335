//! Variables, and the root keys that encrypt them.

use herder_model::Time;

use crate::{DurationText, Map};

shapes! {
    /// `/v1/var/:path`, and without items each of `GET /v1/vars`. Also the body of a 409, where the
    /// indexes are 0 if there is no such variable.
    struct Variable {
        namespace: String,
        path: String,
        create_index: u64,
        modify_index: u64,
        create_time: Time,
        modify_time: Time,
        #[serde(skip_serializing_if = "Map::is_empty")]
        items: Map<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        lock: Option<VariableLock>,
    }

    struct VariableLock {
        /// Shown only to its holder, and to a management token.
        id as "ID": String,
        /// Such as `15s`, which is the default.
        ttl as "TTL": DurationText,
        lock_delay: DurationText,
    }

    /// Each of `GET /v1/operator/keyring/keys`.
    struct RootKey {
        key_id as "KeyID": String,
        algorithm: String,
        create_time: Time,
        create_index: u64,
        modify_index: u64,
        /// `prepublished`, `active`, `rekeying` or `inactive`.
        state: String,
        /// When a prepublished key becomes the active one.
        publish_time: Time,
    }

    struct KeyringRotateResponse {
        key: RootKey,
        index: u64,
    }

    struct KeyringDeleteResponse {
        index: u64,
    }
}
