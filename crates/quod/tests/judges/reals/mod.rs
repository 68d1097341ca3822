//! Generated real-valued programs, against evaluation at high precision.
