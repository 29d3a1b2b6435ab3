//! The listener. A crash closes its connections, which pages open again, and keeps the port.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use actix_http::HttpService;
use actix_service::{IntoServiceFactory, ServiceFactoryExt, map_config};
use actix_web::dev::AppConfig;
use actix_web::middleware::from_fn;
use actix_web::web::Data;
use actix_web::{App, web};
use anyhow::Context;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tetherline_protocol::hub::{ComponentState, WEB};
use tetherline_runtime::actor::{Mailbox, SupervisedActor, Task, supervise};
use tetherline_runtime::backoff::Backoff;
use tetherline_runtime::{accept, health};
use tokio::net::TcpListener;

use crate::{State, api, assets, guard, monitoring};

const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// Dropping it frees the port at once.
pub struct Server {
    listener_state: Rc<ListenerState>,
    actor: Mailbox<!>,
}

impl Server {
    /// Binds before it returns, so that a pairing link can name the port. If that fails, it keeps trying.
    pub fn start(state: Data<State>) -> Self {
        let listener_state =
            Rc::new(ListenerState { state, listener: RefCell::default(), tls: RefCell::default() });
        listener_state.bind_and_report();
        Self { actor: supervise::<ServerActor>(WEB, listener_state.clone()), listener_state }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener_state.listener.take();
        self.actor.stop();
        health::remove_component(WEB);
    }
}

struct ServerActor {
    _task: Task,
}

impl SupervisedActor for ServerActor {
    type Args = Rc<ListenerState>;
    type Message = !;

    async fn start(listener_state: &Rc<ListenerState>, mailbox: &Mailbox<!>) -> anyhow::Result<Self> {
        Ok(Self { _task: mailbox.spawn(listener_state.clone().serve()) })
    }

    async fn handle(&mut self, message: !) -> anyhow::Result<()> {
        match message {}
    }
}

struct ListenerState {
    state: Data<State>,
    listener: RefCell<Option<TcpListener>>,
    tls: RefCell<Option<ServerConfig>>,
}

impl ListenerState {
    fn bind_and_report(&self) {
        match self.try_bind() {
            Ok(()) => health::report_state(WEB, ComponentState::Up, None),
            Err(error) => health::report_state(WEB, ComponentState::Down, Some(&format!("{error:#}"))),
        }
    }

    fn try_bind(&self) -> anyhow::Result<()> {
        let site = self.state.site();
        let files = site.settings.tls_cert.as_deref().zip(site.settings.tls_key.as_deref());
        self.tls.replace(files.map(|(cert, key)| load_tls_config(cert, key)).transpose()?);
        let address = site.settings.listen;
        let listener = bind_listener(address)
            .with_context(|| format!("cannot listen on {address}; free the port or change `[web] listen`"))?;
        site.bound_address.set(Some(listener.local_addr()?));
        self.listener.replace(Some(listener));
        Ok(())
    }

    async fn serve(self: Rc<Self>) {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
        while self.listener.borrow().is_none() {
            backoff.wait().await;
            self.bind_and_report();
        }
        let poll_accept = |context: &mut task::Context<'_>| {
            self.listener.borrow().as_ref().map_or(Poll::Pending, |listener| listener.poll_accept(context))
        };
        let app = || {
            let app = App::new()
                .app_data(self.state.clone())
                .wrap(from_fn(guard::apply_site_policy))
                .route("/healthz", web::get().to(monitoring::get_health))
                .configure(assets::configure_routes)
                .configure(api::configure_routes);
            map_config(app.into_factory().map_err(|error| error.error_response()), |()| AppConfig::default())
        };
        let tls = self.tls.borrow().clone();
        match tls {
            Some(tls) => {
                let secure =
                    || HttpService::build().keep_alive(KEEP_ALIVE).h1(app()).rustls_0_23(tls.clone());
                accept::serve(poll_accept, secure).await;
            }
            None => {
                accept::serve(poll_accept, || HttpService::build().keep_alive(KEEP_ALIVE).h1(app()).tcp())
                    .await
            }
        }
    }
}

fn bind_listener(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

fn load_tls_config(cert: &Path, key: &Path) -> anyhow::Result<ServerConfig> {
    let chain = CertificateDer::pem_file_iter(cert)
        .and_then(Iterator::collect)
        .with_context(|| format!("`[web] tls_cert` must be a PEM certificate: {}", cert.display()))?;
    let key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("`[web] tls_key` must be a PEM private key: {}", key.display()))?;
    ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("`[web] tls_cert` and `tls_key` must be a certificate and its own key")
}
