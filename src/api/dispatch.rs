//! Dispatching a parsed read request to its method.

use std::sync::Arc;

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};

use super::{Api, Subscription, live::LiveSubscription};
use crate::{
    access::Caller,
    model::{EnvironmentParams, GetResult, Read, Result, text::json_line},
};

/// The events of a subscription, each as one line of JSON. The first comes at once.
pub type EventLines = BoxStream<'static, String>;

pub enum ApiResponse {
    /// One line of JSON.
    Result(String),
    Stream(EventLines),
    /// The transport must end the subscription that the request with this id began.
    EndStream(serde_json::Value),
}

impl Api {
    pub async fn call(self: &Arc<Self>, caller: Caller, call: Read) -> Result<ApiResponse> {
        self.index.note_request();
        let result = match call {
            Read::Environment(EnvironmentParams {}) => json_line(&self.environment(caller).await?),
            Read::List(params) => json_line(&self.list(caller, &params).await?),
            Read::Get(params) => json_line(&GetResult { conversation: self.find(caller, &params.target).await?.0 }),
            Read::Terminal(params) => json_line(&self.terminal(caller, params).await?),
            Read::Transcript(params) => json_line(&self.transcript(caller, params).await?),
            Read::Search(params) => json_line(&self.search(caller, params).await?),
            Read::Changes(params) => json_line(&self.changes(caller, params).await?),
            Read::FileDiff(params) => json_line(&self.file_diff(caller, params).await?),
            Read::ChangedImage(params) => self.changed_image_line(caller, params).await?,
            Read::Subscribe(params) => {
                let subscription = Subscription::start(self.clone(), caller, params).await?;
                let lines = stream::unfold(subscription, async |mut own| Some((json_line(&own.next().await?), own)));
                return Ok(ApiResponse::Stream(lines.boxed()));
            }
            Read::Live(params) => {
                let subscription = LiveSubscription::start(self.clone(), caller, params).await?;
                let lines = stream::unfold(subscription, async |mut own| Some((json_line(&own.next().await?), own)));
                return Ok(ApiResponse::Stream(lines.boxed()));
            }
            Read::Unsubscribe(params) => return Ok(ApiResponse::EndStream(params.subscription)),
        };
        Ok(ApiResponse::Result(result))
    }
}
