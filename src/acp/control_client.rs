//! ACP's only access to the sidecar's control methods. It needs `--control`, and for t3code also `[t3code] control`.

use uuid::Uuid;

use super::setting::Setting;
use crate::{
    client::{SidecarClient, SidecarLauncher, new_command_id},
    config::ResolvedConfig,
    model::{
        AcpClient, Call, CancelParams, Choices, ChoicesParams, ClearParams, Code, CommandId, CommandParams,
        CompactParams, ConfigureParams, Conversation, Decision, InterruptParams, MAX_ATTACHMENTS, MAX_UPLOAD_BYTES,
        Profile, ProfilesParams, Question, Receipt, Refusal, Request, RespondParams, Result, ResumeParams, RunParams,
        SendParams, Status, TurnId, Upload, UploadParams, When, markdown::code,
    },
};

/// After an approval, this word also grants the rule that the agent offers.
pub const REMEMBER: &str = "remember";

#[derive(Clone)]
pub struct ControlClient {
    launcher: SidecarLauncher,
    /// `--control` or its environment variable was given.
    has_control_flag: bool,
    /// The client named itself as t3code in `initialize`, which no setting of t3code changes.
    pub is_t3code: bool,
}

impl ControlClient {
    pub fn new(launcher: SidecarLauncher, has_control_flag: bool) -> Self {
        Self { launcher, has_control_flag, is_t3code: false }
    }

    pub fn may_act(&self) -> bool {
        self.check_may_act().is_ok()
    }

    /// The config is read each time, so that a running thread loses control as soon as it is taken away.
    pub fn check_may_act(&self) -> Result<&SidecarLauncher> {
        let config_allows = || {
            ResolvedConfig::load_or_last_valid(self.launcher.vars.clone())
                .is_ok_and(|resolved| resolved.config.t3code.control)
        };
        if self.has_control_flag && (!self.is_t3code || config_allows()) {
            return Ok(&self.launcher);
        }
        let advice = if self.is_t3code {
            "to let t3code act, run `herdr-spyglass t3code link --control` where herdr runs, even if you have before"
        } else {
            "`herdr-spyglass acp --control` lets it act"
        };
        Err(Code::Forbidden.because("read_only", format!("this connection is read-only; {advice}")))
    }

    /// The sidecar is told who the client is, and decides what it may do.
    async fn call<C: Call + Clone>(&self, params: C) -> Result<C::Output> {
        let client = if self.is_t3code { AcpClient::T3code } else { AcpClient::Acp };
        self.check_may_act()?.act_for(Some(client), params).await
    }

    async fn act<C: Call<Output = Receipt> + Clone>(&self, params: C) -> Result<Receipt> {
        let receipt = self.call(params).await?;
        receipt.check_not_dropped()?;
        Ok(receipt)
    }

    /// A prompt is queued behind a turn. It is refused during a dialog, which it may be a mistaken answer to.
    pub async fn send(&self, row: &Conversation, text: &str, uploads: &[Upload]) -> Result<Receipt> {
        self.check_may_act()?;
        if row.status == Status::Blocked {
            let message = "the agent is blocked; answer its request first, or look with /screen";
            return Err(Code::StateConflict.because(Refusal::blocked().reason, message));
        }
        let when = if row.status == Status::Working { When::Queue } else { When::Idle };
        let target = row.id.to_string();
        let text = text.to_owned();
        let attachments = uploads.iter().map(|upload| upload.id.clone()).collect();
        self.act(SendParams {
            command_id: new_command_id(),
            target,
            text,
            attachments,
            when,
            not_before: None,
            command: false,
        })
        .await
    }

    /// The client means each of these as an image, so one that would go by its path is refused.
    pub async fn upload_images(&self, images: Vec<UploadParams>) -> Result<Vec<Upload>> {
        if images.len() > MAX_ATTACHMENTS {
            return Err(Upload::too_many());
        }
        let mut uploads = Vec::new();
        for image in images {
            // The sidecar would refuse a longer request without reading it, and so without saying why.
            if image.data.len() > MAX_UPLOAD_BYTES.div_ceil(3) * 4 {
                return Err(Upload::too_large());
            }
            let name = code(if image.name.is_empty() { "image" } else { &image.name });
            let upload = self.call(image).await?;
            if !upload.image {
                let message =
                    format!("an attachment cannot be passed on: {name} is not a PNG, JPEG, GIF or WebP image");
                return Err(Code::Unsupported.because("attachment", message));
            }
            uploads.push(upload);
        }
        Ok(uploads)
    }

    pub async fn cancel_queued(&self, id: Uuid, prompt_command_id: CommandId) -> Result<Receipt> {
        self.act(CancelParams { command_id: new_command_id(), target: id.to_string(), prompt_command_id }).await
    }

    pub async fn interrupt(&self, id: Uuid, turn_id: TurnId) -> Result<Receipt> {
        self.act(InterruptParams { command_id: new_command_id(), target: id.to_string(), turn_id }).await
    }

    /// `words` holds the message of a denial, the answers to a question, or [`REMEMBER`].
    pub async fn respond(&self, id: Uuid, request: &Request, decision: Decision, words: &str) -> Result<Receipt> {
        let mut params = RespondParams {
            command_id: new_command_id(),
            target: id.to_string(),
            request_id: request.id.clone(),
            decision,
            message: None,
            answers: None,
            typed: true,
            remember: false,
        };
        match decision {
            Decision::Approve if words == REMEMBER => params.remember = true,
            Decision::Approve if !words.is_empty() => {
                let message = "/approve takes only the request's id, and perhaps `remember`; the agent would not be told the rest";
                return Err(Code::InvalidRequest.because("wrong_arguments", message));
            }
            Decision::Approve => {}
            Decision::Deny => params.message = (!words.is_empty()).then(|| words.to_owned()),
            Decision::Answer => params.answers = Some(parse_answers(request, words)?),
        }
        self.act(params).await
    }

    pub async fn compact(&self, id: Uuid) -> Result<Receipt> {
        self.act(CompactParams { command_id: new_command_id(), target: id.to_string() }).await
    }

    pub async fn clear(&self, id: Uuid) -> Result<Receipt> {
        self.act(ClearParams { command_id: new_command_id(), target: id.to_string() }).await
    }

    pub async fn choices(&self, id: Uuid) -> Result<Choices> {
        self.call(ChoicesParams { target: id.to_string() }).await
    }

    pub async fn configure(&self, id: Uuid, setting: Setting, name: &str) -> Result<Receipt> {
        let name_if = |wanted: Setting| (setting == wanted).then(|| name.to_owned());
        let (model, mode) = (name_if(Setting::Model), name_if(Setting::Mode));
        self.act(ConfigureParams { command_id: new_command_id(), target: id.to_string(), model, mode }).await
    }

    /// An empty `text` resumes it with no prompt.
    pub async fn resume(&self, id: Uuid, text: &str) -> Result<Receipt> {
        let text = (!text.is_empty()).then(|| text.to_owned());
        let resumed = self.call(ResumeParams { command_id: new_command_id(), target: id.to_string(), text }).await?;
        resumed.receipt.check_not_dropped()?;
        Ok(resumed.receipt)
    }

    pub async fn receipt(&self, command_id: CommandId) -> Result<Receipt> {
        SidecarClient::for_control_socket(&self.check_may_act()?.dirs).call(CommandParams { command_id }).await
    }

    pub async fn find_profile(&self, name: &str) -> Result<Option<Profile>> {
        let listed = self.call(ProfilesParams {}).await?;
        Ok(listed.profiles.into_iter().find(|profile| profile.name == name))
    }

    pub async fn run(&self, profile: &str, text: &str) -> Result<Receipt> {
        self.check_may_act()?;
        if profile.is_empty() || text.is_empty() {
            return Err(Code::InvalidRequest.because("wrong_arguments", "write /run PROFILE TEXT"));
        }
        let params = RunParams {
            command_id: new_command_id(),
            profile: Some(profile.to_owned()),
            text: Some(text.to_owned()),
            ..RunParams::default()
        };
        Ok(self.call(params).await?.receipt)
    }
}

/// A single question takes all of `words` as its answer. Several questions take one word each, quoted as in a shell.
fn parse_answers(request: &Request, words: &str) -> Result<Vec<Vec<String>>> {
    if words.is_empty() && request.questions.iter().all(Question::can_be_skipped) {
        return Ok(Vec::new());
    }
    let answers = if request.questions.len() > 1 { shlex::split(words) } else { Some(vec![words.to_owned()]) };
    let message = "give one answer for each question, and close every quote";
    match answers {
        Some(answers) if !words.is_empty() => Ok(answers.into_iter().map(|answer| vec![answer]).collect()),
        _ => Err(Code::InvalidRequest.because("wrong_arguments", message)),
    }
}
