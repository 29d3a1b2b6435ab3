//! Schedule requests of the command line and of agents.

use tetherline_protocol::hub::{Caller, HubError, HubResult};

use super::HubApi;
use crate::i18n::to_plain_text;
use crate::scheduler::{JobCaller, ScheduleRequest, ScheduleResponse};

impl HubApi {
    /// Handles `request` for `caller`. The response text and error messages are plain text.
    pub async fn handle_schedule_request(
        &self,
        caller: Caller,
        request: ScheduleRequest,
    ) -> HubResult<ScheduleResponse> {
        let to = if let ScheduleRequest::Add(job) = &request { Some(job.to.clone()) } else { None };
        let job_caller = match (&caller, to) {
            (Caller::Owner, None) => JobCaller::CommandLine(None),
            (Caller::Owner, Some(to)) => {
                JobCaller::CommandLine(Some(self.resolve_acting_context(&caller, &to).await?))
            }
            (Caller::Agent(_), to) => {
                JobCaller::Agent(self.resolve_acting_context(&caller, &to.unwrap_or_default()).await?)
            }
        };
        match self.scheduler.handle_request(job_caller, request).await {
            Ok(response) => Ok(ScheduleResponse { text: to_plain_text(&response.text), ..response }),
            Err(error) => Err(HubError::Refused(to_plain_text(&error.to_string()))),
        }
    }
}
