//! A TCP relay in front of the test server, which loses the answer to `COMMIT`.

use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Close,
    Hang,
}

/// A pool like `direct`, whose commits take effect and are never confirmed.
pub async fn losing_commits(direct: &PgPool, then: Then) -> PgPool {
    let options = direct.connect_options();
    let server = (options.get_host().to_owned(), options.get_port());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, TcpStream::connect(&server).await.unwrap(), then));
        }
    });
    PgPoolOptions::new().connect_lazy_with((*options).clone().host("127.0.0.1").port(port))
}

async fn relay(mut client: TcpStream, mut server: TcpStream, then: Then) -> std::io::Result<()> {
    let (mut request, mut answer) = ([0; 4096], [0; 4096]);
    loop {
        tokio::select! {
            read = client.read(&mut request) => match read? {
                0 => return Ok(()),
                length => server.write_all(&request[..length]).await?,
            },
            read = server.read(&mut answer) => match &answer[..read?] {
                [] => return Ok(()),
                bytes if bytes.windows(7).any(|tag| tag == b"COMMIT\0") => break,
                bytes => client.write_all(bytes).await?,
            },
        }
    }
    if then == Then::Hang {
        std::future::pending::<()>().await;
    }
    Ok(())
}
