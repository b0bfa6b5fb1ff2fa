//! The layers, against real hyper, axum and tonic servers on loopback.

mod any_service;
mod axum_server;
mod echo;
mod grpc;
mod http2;
mod hyper_client;
mod spawning;
#[path = "../../../testing/upstream.rs"]
mod upstream;
