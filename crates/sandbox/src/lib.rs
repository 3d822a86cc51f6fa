//! Errand's sandbox: policy, back ends and egress proxy.
