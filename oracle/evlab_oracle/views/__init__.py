"""What people look at: report, explain and trace. The checker never imports these."""
