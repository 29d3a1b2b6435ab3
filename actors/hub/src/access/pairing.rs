//! Single-use codes, and the pairings that they make.

use tetherline_protocol::hub::{Pairing, Role};
use tetherline_protocol::ids::UserId;
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::clock;
use tetherline_store::{Durability, Store, StoreError, audit, pairings};

use super::AccessControl;
use crate::model::{ids, input_parser};

const CODE_TTL: Millis = 10 * MINUTE;
const CODE_LENGTH: usize = 10;
/// Invalid attempts allowed within `CODE_TTL`. The total limit covers an attacker with many accounts.
const MAX_ATTEMPTS_PER_USER: usize = 5;
const MAX_ATTEMPTS_TOTAL: usize = 200;

pub enum RedeemResult {
    Accepted { role: Role, project: Option<String> },
    Invalid,
    RateLimited,
}

pub async fn issue_code(store: &Store, role: Role, project: Option<String>) -> Result<String, StoreError> {
    let code = ids::generate_token(CODE_LENGTH).to_uppercase();
    let digest = hash_code(&code);
    let expires = clock::now() + CODE_TTL;
    let insert = move |db: &_| pairings::add_code(db, &digest, project.as_deref(), role, expires);
    store.write(Durability::Committed, insert).await.map(|()| code)
}

/// Consumes `code` if it is valid and `accepts_grant` accepts its role and project.
pub async fn redeem_code(
    store: &Store,
    access: &AccessControl,
    limiter_key: &str,
    code: &str,
    accepts_grant: impl FnOnce(Role, Option<&str>) -> bool + Send + 'static,
) -> Result<RedeemResult, StoreError> {
    let now = clock::now();
    let limits = [(limiter_key, MAX_ATTEMPTS_PER_USER), ("", MAX_ATTEMPTS_TOTAL)];
    if limits.iter().any(|&(key, max_count)| {
        access.pairing_attempts.blocked_until(key, now, max_count, CODE_TTL).is_some()
    }) {
        return Ok(RedeemResult::RateLimited);
    }
    // Counted before the lookup, so that concurrent attempts cannot exceed the limit.
    limits.iter().for_each(|(key, _)| access.pairing_attempts.record(key, now, CODE_TTL));
    let digest = hash_code(code);
    let redeem = move |db: &_| match pairings::find_code(db, &digest, now)? {
        Some((role, project)) if accepts_grant(role, project.as_deref()) => {
            pairings::delete_code(db, &digest).map(|()| RedeemResult::Accepted { role, project })
        }
        _ => Ok(RedeemResult::Invalid),
    };
    let result = store.write(Durability::Synced, redeem).await?;
    if matches!(result, RedeemResult::Accepted { .. }) {
        limits.iter().for_each(|(key, _)| access.pairing_attempts.refund(key));
    }
    Ok(result)
}

/// Applies a change to the pairings, audits it, and puts it in force at once.
pub async fn update_pairings(
    store: &Store,
    access: &AccessControl,
    actor: String,
    add: Vec<Pairing>,
    remove: Vec<Pairing>,
) -> Result<(), StoreError> {
    let write = move |db: &_| {
        let added = add.iter().map(|pairing| ("paired", pairing, pairings::upsert(db, pairing)));
        let removed = remove.iter().map(|pairing| ("unpaired", pairing, pairings::remove(db, pairing)));
        for (verb, pairing, written) in added.chain(removed) {
            written?;
            let detail = format!("{verb} {} on {} as {:?}", pairing.user, pairing.platform, pairing.role);
            let project = pairing.project.clone();
            let actor = actor.clone();
            audit::insert(
                db,
                &audit::AuditRecord { at: clock::now(), project, actor, action: "pairing".into(), detail },
            )?;
        }
        // A code issued by the removed owner would let them pair again.
        if remove.iter().any(|pairing| pairing.role == Role::Owner) {
            pairings::delete_all_codes(db)?;
        }
        pairings::list(db)
    };
    access.load_pairings(store.write(Durability::Synced, write).await?);
    Ok(())
}

pub async fn revoke_device(store: &Store, access: &AccessControl, device: UserId) -> Result<(), StoreError> {
    access.revoke_devices([device.clone()]);
    let write =
        move |db: &_| pairings::revoke_device(db, &device).and_then(|()| pairings::delete_all_codes(db));
    store.write(Durability::Synced, write).await
}

/// Whether `identifier` (`ID`, `platform:ID` or `bot:ID`) matches `pairing`.
pub fn matches_user(pairing: &Pairing, identifier: &str) -> bool {
    let platform = pairing.platform.split(':').next().unwrap_or_default();
    let user = &pairing.user;
    [user.to_string(), format!("{platform}:{user}"), format!("{}:{user}", pairing.platform)]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(identifier))
}

fn hash_code(code: &str) -> String {
    ids::hash_secret(&input_parser::normalize(code).replace([' ', '-'], ""))
}
