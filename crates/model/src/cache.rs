//! Stored replies, for test suites: a request that was made before costs nothing.

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::{Conversation, Message, Reply, Stop, Usage};

#[derive(Debug, Clone)]
pub struct ReplyCache {
    pub folder: PathBuf,
    /// Keeps apart deliberate repeats of one request.
    pub attempt: u32,
    /// Ask afresh, and store the new replies.
    pub is_write_only: bool,
}

impl ReplyCache {
    fn path_of(&self, conversation: &Conversation) -> PathBuf {
        let mut hasher = Sha256::new_with_prefix(format!(
            "{} {}",
            conversation.model().provider.name,
            self.attempt
        ));
        conversation.body().iter().for_each(|piece| hasher.update(piece));
        self.folder.join(hex::encode(hasher.finalize()))
    }

    pub(crate) fn get(&self, conversation: &Conversation) -> Option<Reply> {
        let bytes =
            std::fs::read(self.path_of(conversation)).ok().filter(|_| !self.is_write_only)?;
        let (message, stop): (Message, Stop) = serde_json::from_slice(&bytes).ok()?;
        Some(Reply { id: "cached".to_owned(), message, stop, usage: Usage::default() })
    }

    /// A reply that cannot be stored is simply asked for again next time.
    pub(crate) fn put(&self, conversation: &Conversation, reply: &Reply) {
        if reply.message.calls().all(|call| call.fault.is_none())
            && subagent_disk::create_private_folder(&self.folder).is_ok()
            && let Ok(bytes) = serde_json::to_vec(&(&reply.message, reply.stop))
        {
            _ = subagent_disk::write_atomically(&self.path_of(conversation), &bytes);
        }
    }
}
